import type { Clock } from '@ebbtide/clock';
import { KeyedMutex } from '@ebbtide/concurrency';
import {
  Controller,
  ifAbsent,
  Informer,
  keyOf,
  watch,
  type KubeClient,
  type Logger,
} from '@ebbtide/controller-kit';
import { GROUP, isDeleting } from '@ebbtide/sdk';
import { ClusterExternalSecrets, ExternalSecretKind, readiness, type ExternalSecret } from './kinds';
import { isReferenced, referencesOf } from './references';
import type { StoredVersions } from './stored-versions';

const VERSIONS = `${GROUP}/secret-versions`;
/** A ClusterExternalSecret passes only this annotation on to its ExternalSecrets, and removes any other from them. */
const FORCE_SYNC = 'external-secrets.io/force-sync';
const PATCHES_AT_ONCE = 8;

/**
 * ESO syncs an ExternalSecret when its annotations change, so each is annotated with a digest of the secret versions
 * that it reads. The digest also catches writes made while the cluster slept or this service was down.
 */
export class RefreshReconciler {
  private readonly externalSecrets: Informer<ExternalSecret>;
  private readonly controller: Controller;
  private readonly patchSlots = new KeyedMutex();
  private patches = 0;
  /** The last value written, by uid. Another controller may remove our annotation, and we must not keep restoring it. */
  private readonly sent = new Map<string | undefined, string>();
  private servingSince: number | undefined;

  constructor(
    private readonly api: KubeClient,
    private readonly versions: StoredVersions,
    log: Logger,
    clock: Clock,
  ) {
    this.externalSecrets = new Informer(api, ExternalSecretKind, log, clock);
    const changes = watch(this.externalSecrets, ({ metadata }, { deleted }) => {
      if (deleted) this.sent.delete(metadata?.uid);
      return !deleted && keyOf(metadata);
    });
    const spec = { name: 'refreshes', for: changes, reconcile: (key: string) => this.refresh(key) };
    this.controller = new Controller(spec, log, clock).start();
  }

  written(path: string): void {
    this.versions.written(path);
    for (const each of this.externalSecrets.list())
      if (isReferenced(path, referencesOf(each))) this.controller.enqueue(keyOf(each.metadata));
  }

  /** Sets the time since which a sync can succeed, or undefined while none can. */
  serving(since: number | undefined): void {
    if (since === this.servingSince) return;
    this.servingSince = since;
    // A write that timed out may have been applied since.
    this.versions.forget();
    for (const { metadata } of this.externalSecrets.list()) this.controller.enqueue(keyOf(metadata));
  }

  stop(): void {
    this.controller.stop();
    this.externalSecrets.stop();
  }

  private async refresh(key: string): Promise<undefined> {
    const externalSecret = this.externalSecrets.get(key);
    if (!externalSecret || isDeleting(externalSecret) || this.servingSince === undefined) return;
    const references = referencesOf(externalSecret);
    if (references.paths.length + references.searches.length === 0) return;
    const digest = await this.versions.digestOf(references);
    const { metadata = {} } = externalSecret;
    const owner = metadata.ownerReferences?.find(({ kind }) => kind === ClusterExternalSecrets.kind);
    const annotation = owner ? FORCE_SYNC : VERSIONS;
    // A failed ExternalSecret is retried once after each outage, without waiting for ESO's back-off.
    const value = readiness(externalSecret).status === 'False' ? `${digest}.${this.servingSince}` : digest;
    const known = [metadata.annotations?.[annotation], this.sent.get(metadata.uid)];
    if (known.some((each) => each?.startsWith(value))) return;
    const patch = { metadata: { annotations: { [annotation]: value } } };
    const [kind, ref] = owner
      ? [ClusterExternalSecrets, { name: owner.name }]
      : [ExternalSecretKind, metadata];
    await this.patchSlots.run(String(this.patches++ % PATCHES_AT_ONCE), () =>
      this.api.patch(kind, ref, patch).catch(ifAbsent),
    );
    this.sent.set(metadata.uid, value);
  }
}
