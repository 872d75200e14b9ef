import { KeyedMutex } from '@ebbtide/concurrency';
import { ifAbsent, Informer, keyOf, WorkQueue, type KubeClient, type Logger } from '@ebbtide/controller-kit';
import { GROUP, isDeleting } from '@ebbtide/sdk';
import { ClusterExternalSecrets, ExternalSecretKind, readiness, type ExternalSecret } from './kinds';
import type { StoredVersions } from './stored-versions';
import { isUsed, usesOf } from './uses';

const VERSIONS = `${GROUP}/secret-versions`;
/** The one annotation that a ClusterExternalSecret passes on. It removes any other from what it owns. */
const FORCE_SYNC = 'external-secrets.io/force-sync';
const PATCHES_AT_ONCE = 8;

/**
 * ESO syncs an ExternalSecret whose annotations change. So each gets a digest of the versions that it reads,
 * which also finds out what was written while the cluster slept, or while we did not run.
 */
export class Refresher {
  private readonly externalSecrets: Informer<ExternalSecret>;
  private readonly queue: WorkQueue;
  private readonly lanes = new KeyedMutex();
  private patches = 0;
  /** By uid. Another controller may take our annotation off, and we must not put it back for ever. */
  private readonly sent = new Map<string | undefined, string>();
  private servingSince: number | undefined;

  constructor(
    private readonly api: KubeClient,
    private readonly versions: StoredVersions,
    log: Logger,
  ) {
    this.queue = new WorkQueue('refreshes', log, (key) => this.refresh(key));
    this.externalSecrets = new Informer(api, ExternalSecretKind, log);
    this.externalSecrets.onChange(({ metadata }, { deleted }) =>
      deleted ? this.sent.delete(metadata?.uid) : this.queue.add(keyOf(metadata)),
    );
  }

  written(path: string): void {
    this.versions.written(path);
    for (const each of this.externalSecrets.list())
      if (isUsed(path, usesOf(each))) this.queue.add(keyOf(each.metadata));
  }

  /** Since when a sync can succeed, if it can. */
  serving(since: number | undefined): void {
    if (since === this.servingSince) return;
    this.servingSince = since;
    // A write that timed out may have been applied since.
    this.versions.forget();
    for (const { metadata } of this.externalSecrets.list()) this.queue.add(keyOf(metadata));
  }

  stop(): void {
    this.queue.stop();
    this.externalSecrets.stop();
  }

  private async refresh(key: string): Promise<undefined> {
    const externalSecret = this.externalSecrets.get(key);
    if (!externalSecret || isDeleting(externalSecret) || this.servingSince === undefined) return;
    const uses = usesOf(externalSecret);
    if (uses.paths.length + uses.searches.length === 0) return;
    const digest = await this.versions.digestOf(uses);
    const { metadata = {} } = externalSecret;
    const owner = metadata.ownerReferences?.find(({ kind }) => kind === ClusterExternalSecrets.kind);
    const annotation = owner ? FORCE_SYNC : VERSIONS;
    // One that failed is tried once more after each outage, without waiting for ESO's back-off.
    const value = readiness(externalSecret).status === 'False' ? `${digest}.${this.servingSince}` : digest;
    if (
      [metadata.annotations?.[annotation], this.sent.get(metadata.uid)].some((has) => has?.startsWith(value))
    )
      return;
    const patch = { metadata: { annotations: { [annotation]: value } } };
    const [kind, ref] = owner
      ? [ClusterExternalSecrets, { name: owner.name }]
      : [ExternalSecretKind, metadata];
    await this.lanes.run(String(this.patches++ % PATCHES_AT_ONCE), () =>
      this.api.patch(kind, ref, patch).catch(ifAbsent),
    );
    this.sent.set(metadata.uid, value);
  }
}
