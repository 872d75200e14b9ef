import type { Clock } from '@ebbtide/clock';
import { allOf } from '@ebbtide/concurrency';
import {
  CustomResourceDefinitions,
  Informer,
  KubeError,
  Namespaces,
  pathOf,
  Secrets,
  ServiceAccounts,
  type KubeClient,
  type Logger,
  type Selection,
} from '@ebbtide/controller-kit';
import { generateKeyPair, parsePublicKey, publicKeyOf, type Credential } from '@ebbtide/pki';
import { LABELS, VAULT_CLIENT_SECRET, type Kind, type KubeObject, type ObjectMeta } from '@ebbtide/sdk';
import type { Crd } from './bundle';
import { applyCrds, areForeign, MANAGER } from './crds';
import { ClusterSecretStores, STORE_NAME, type EsoObject } from './kinds';
import { ACCOUNT, objectsOf, PURPOSE, type Inputs, type Installed } from './objects';

const REISSUE_MS = 30 * 60_000;
const TOKEN_SECONDS = 86_400;
const OURS = { labelSelector: `${LABELS.purpose}=${PURPOSE}` };

interface Store extends KubeObject {
  metadata?: ObjectMeta & { managedFields?: { manager?: string; fieldsV1?: { 'f:spec'?: object } }[] };
  spec?: { conditions?: object[] };
}

/** Installs ESO's objects in one running tenant, and repairs them when they are changed. */
export class Installer {
  /** The token of ESO's ServiceAccount. */
  token = '';
  reissueAt = 0;
  private client: Credential = { cert: '', key: '' };
  /** The uid of the ServiceAccount that `token` is for. Undefined when a new token is due. */
  private accountUid: string | undefined;
  /** The inputs that were last applied. Undefined if an installed object has changed since. */
  private applied: string | undefined;
  private readonly watches = new Map<Kind<KubeObject>, Informer<KubeObject>>();
  private stopped = false;

  constructor(
    private readonly api: KubeClient,
    private readonly certify: (key: string) => Promise<string>,
    private readonly log: Logger,
    private readonly clock: Clock,
    private readonly onChange: () => void,
  ) {}

  get store(): EsoObject | undefined {
    return this.watches.get(ClusterSecretStores)?.get(STORE_NAME);
  }

  async hasForeignCrds(bundle: Crd[]): Promise<boolean> {
    return areForeign(bundle, await this.presentCrds());
  }

  /** Calls the tenant only if the inputs or an installed object have changed, or new credentials are due. */
  async install(bundle: Crd[], inputs: Inputs): Promise<void> {
    const wanted = JSON.stringify(inputs);
    const reissue = this.clock.now() >= this.reissueAt;
    if (this.applied === wanted && !reissue) return;
    // Set first, so that a change that comes meanwhile is not lost.
    this.applied = wanted;
    await this.apply(bundle, inputs, reissue).catch((error: unknown) => {
      this.applied = undefined;
      throw error;
    });
  }

  stop(): void {
    this.stopped = true;
    for (const watch of this.watches.values()) watch.stop();
  }

  private async apply(bundle: Crd[], inputs: Inputs, reissue: boolean): Promise<void> {
    const { api } = this;
    const { namespace } = inputs;
    await allOf([
      applyCrds(api, bundle, await this.presentCrds()),
      api.apply(Namespaces, { metadata: { name: namespace } }, MANAGER),
    ]);
    if (reissue) {
      // Keep the key: ESO reads it and the certificate separately, and could get a pair that does not match.
      const key = this.client.key || (await this.storedKey(namespace)) || generateKeyPair().privateKey;
      this.client = { key, cert: await this.certify(key) };
      // Set before the applies, so that a retry applies the same certificate and so triggers no further reconcile.
      this.reissueAt = this.clock.now() + REISSUE_MS;
      this.accountUid = undefined;
    }
    for (const installed of objectsOf(inputs, this.client)) {
      const applied = await this.applyOne(installed);
      this.watch(installed.kind, OURS);
      if (installed.kind === ClusterSecretStores) await this.removeForeignFields(applied, installed.object);
      const hasToken = this.accountUid && applied.metadata?.uid === this.accountUid;
      if (installed.kind !== ServiceAccounts || hasToken) continue;
      this.token = await this.requestToken(namespace);
      this.accountUid = applied.metadata?.uid;
    }
  }

  /**
   * Server-side apply keeps the fields that others added. Only `spec.conditions`, which selects namespaces, may stay.
   */
  private async removeForeignFields(present: Store, wanted: Store): Promise<void> {
    const hasAdditions = present.metadata?.managedFields?.some(
      ({ manager, fieldsV1 }) =>
        manager !== MANAGER &&
        Object.keys(fieldsV1?.['f:spec'] ?? {}).some((field) => !['.', 'f:conditions'].includes(field)),
    );
    if (!hasAdditions) return;
    const spec = { ...wanted.spec, conditions: present.spec?.conditions };
    // This also clears `managedFields`, which the next apply rebuilds.
    const metadata = { ...present.metadata, managedFields: [{}] };
    await this.api.replace<Store>(ClusterSecretStores, { ...present, metadata, spec });
  }

  /** An object that was changed in a way that an apply can't undo is deleted and created again. */
  private applyOne({ kind, object }: Installed): Promise<KubeObject> {
    const apply = (): Promise<KubeObject> => this.api.apply(kind, object, MANAGER);
    return apply().catch(async (error: unknown) => {
      const isStuck =
        error instanceof KubeError && /immutable|cannot change|at most 1|Too many/.test(error.message);
      if (!isStuck) throw error;
      await this.api.delete(kind, object.metadata ?? {});
      return apply();
    });
  }

  private async requestToken(namespace: string): Promise<string> {
    const path = pathOf(ServiceAccounts, { namespace, name: ACCOUNT }, 'token');
    const body = { spec: { expirationSeconds: TOKEN_SECONDS } };
    return (await this.api.call<{ status: { token: string } }>('POST', path, { body })).status.token;
  }

  private async storedKey(namespace: string): Promise<string | undefined> {
    const secret = await this.api.get(Secrets, { namespace, name: VAULT_CLIENT_SECRET });
    try {
      const key = atob(secret?.data?.['tls.key'] ?? '');
      return parsePublicKey(publicKeyOf(key)) && key;
    } catch {
      return undefined;
    }
  }

  private async presentCrds(): Promise<KubeObject[]> {
    this.watch(CustomResourceDefinitions, { metadataOnly: true });
    return (await this.api.list(CustomResourceDefinitions, { metadataOnly: true })).items;
  }

  private watch(kind: Kind<KubeObject>, selection: Selection): void {
    if (this.watches.has(kind) || this.stopped) return;
    const watch = new Informer(this.api, kind, this.log, this.clock, selection);
    this.watches.set(kind, watch);
    const touched = (): void => {
      this.applied = undefined;
      this.onChange();
    };
    // An object that was deleted before the informer started causes no change event.
    watch.onCurrent(touched);
    watch.onChange(({ metadata }, { previous, deleted }) => {
      const onlyStatus =
        !deleted && metadata?.generation && metadata.generation === previous?.metadata?.generation;
      if (onlyStatus) this.onChange();
      else touched();
    });
  }
}

/** The CRDs stay, since deleting them would delete every ExternalSecret and the Secrets that it owns. */
export async function uninstall(api: KubeClient, inputs: Inputs): Promise<void> {
  for (const { kind, object } of objectsOf(inputs, { cert: '', key: '' }).reverse()) {
    await api.delete(kind, object.metadata ?? {}).catch((error: unknown) => {
      // A 404 means that the ClusterSecretStore CRD is not installed.
      if (!(error instanceof KubeError && error.status === 404)) throw error;
    });
  }
}
