import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Clock } from '@ebbtide/clock';
import { within } from '@ebbtide/concurrency';
import { Informer, KubeClient, renderKubeconfig, Secrets } from '@ebbtide/controller-kit';
import { writeAtomically } from '@ebbtide/files';
import { StackVault } from '@ebbtide/local-stack';
import { secretEntries, type Kind, type KubeObject } from '@ebbtide/sdk';
import { ensureStackPrograms } from '@ebbtide/toolchain';
import { layoutOf, type VaultClient } from '@ebbtide/vault';
import type { Secret } from 'kubernetes-types/core/v1';
import type { Rig } from '../control-plane/rig';
import { timeOf } from '../figures';
import { until } from '../until';

const EXTERNAL_SECRETS: Kind<KubeObject> = {
  apiVersion: 'external-secrets.io/v1',
  kind: 'ExternalSecret',
  plural: 'externalsecrets',
};
const NAMESPACE = 'default';
/** Each names a path, an ExternalSecret and its Secret. */
const [OURS, BASELINE] = ['ours', 'baseline'];
const OTHER_PATHS = 100;
const LIMIT_MS = 30_000;
/** For ESO to finish with one change before the next. */
const PAUSE_MS = 300;

/** A cluster with ESO, and the ways to change one of its Secrets. Each resolves to how long that took. */
export class SyncedCluster {
  private readonly secrets: Informer<Secret>;
  private readonly vault: VaultClient;

  private constructor(
    private readonly rig: Rig,
    readonly name: string,
    private readonly mount: string,
    private readonly api: KubeClient,
    private readonly vaultProgram: string,
  ) {
    this.secrets = new Informer(api, Secrets, { warn: () => undefined }, new Clock(), {
      namespace: NAMESPACE,
    });
    this.vault = new StackVault(rig.stack).client();
    writeAtomically(this.kubeconfig, renderKubeconfig(name, api.access));
  }

  static async create(rig: Rig, name: string): Promise<SyncedCluster> {
    const { spec } = await rig.create(name, 'never');
    const api = new KubeClient(await rig.access(name));
    const others = Array.from({ length: OTHER_PATHS }, (_, index) => `app-${index}/db`);
    for (const path of [OURS, BASELINE, ...others])
      await rig.gateway.setSecret(name, { path, entries: secretEntries([['k', '']]) });
    const isReady = async (): Promise<boolean> =>
      (await rig.gateway.getCluster(name)).status.conditions?.some(
        ({ type, status }) => type === 'ExternalSecretsReady' && status === 'True',
      ) ?? false;
    await until('ESO', isReady, rig.signal, 200);
    for (const key of [OURS, BASELINE]) {
      const secretStoreRef = { kind: 'ClusterSecretStore', name: 'ebbtide' };
      const object = {
        metadata: { namespace: NAMESPACE, name: key },
        spec: { secretStoreRef, dataFrom: [{ extract: { key } }] },
      };
      await api.apply(EXTERNAL_SECRETS, object, 'bench');
    }
    return new SyncedCluster(rig, name, layoutOf(spec.id).mount, api, (await ensureStackPrograms()).vault);
  }

  byEbb(value: string): Promise<number> {
    return this.time(OURS, value, () =>
      this.run(this.command('ebb'), 'secret', 'set', this.name, OURS, `k=${value}`),
    );
  }

  byVaultAndKubectl(value: string): Promise<number> {
    return this.time(BASELINE, value, async () => {
      await this.run(this.vaultProgram, 'kv', 'put', `${this.mount}/${BASELINE}`, `k=${value}`);
      await this.run(
        this.command('kubectl'),
        'annotate',
        '--overwrite',
        'externalsecret',
        BASELINE,
        `force-sync=${value}`,
      );
    });
  }

  bySdk(value: string): Promise<number> {
    return this.time(OURS, value, () =>
      this.rig.gateway.setSecret(this.name, { path: OURS, entries: secretEntries([['k', value]]) }),
    );
  }

  byVaultAndApi(value: string): Promise<number> {
    return this.time(BASELINE, value, async () => {
      await this.vault.call('POST', `${this.mount}/data/${BASELINE}`, { data: { k: value } });
      const patch = { metadata: { annotations: { 'force-sync': value } } };
      await this.api.patch(EXTERNAL_SECRETS, { namespace: NAMESPACE, name: BASELINE }, patch);
    });
  }

  close(): void {
    this.secrets.stop();
    this.api.close();
  }

  private async time(name: string, value: string, change: () => Promise<unknown>): Promise<number> {
    await sleep(PAUSE_MS, undefined, { signal: this.rig.signal });
    const seen = Promise.withResolvers<boolean>();
    const stop = this.secrets.onChange(
      ({ metadata, data }) => metadata?.name === name && data?.['k'] === btoa(value) && seen.resolve(true),
    );
    return timeOf(async () => {
      await change();
      if (!(await within(LIMIT_MS, seen.promise)))
        throw new Error(`The Secret ${name} did not change to ${value}.`);
    }).finally(stop);
  }

  private get kubeconfig(): string {
    return this.rig.stack.run('secrets.kubeconfig');
  }

  private command(name: string): string {
    return join(this.rig.session.binFolder, name);
  }

  private run(program: string, ...args: string[]): Promise<unknown> {
    const { session, stack } = this.rig;
    const vault = new StackVault(stack);
    const env = {
      ...process.env,
      ...{ EBB_URL: session.url, EBB_TOKEN: session.token, EBB_CA_FILE: session.caFile },
      ...{ VAULT_ADDR: vault.url, VAULT_TOKEN: vault.keys?.rootToken, VAULT_CACERT: session.caFile },
      ...{ KUBECONFIG: this.kubeconfig, KUBECACHEDIR: stack.run('kube-cache') },
    };
    return promisify(execFile)(program, args, { env });
  }
}
