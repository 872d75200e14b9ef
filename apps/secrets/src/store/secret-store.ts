import { isDeepStrictEqual } from 'node:util';
import { Clock } from '@ebbtide/clock';
import { KeyedMutex } from '@ebbtide/concurrency';
import { applyStatus, Hosting } from '@ebbtide/hosting';
import {
  checkSecretSize,
  Clusters,
  EbbtideError,
  hasVault,
  SECRET_LIMITS,
  type Cluster,
  type ClusterRef,
  type SecretContent,
  type SecretDeletion,
  type SecretEntry,
  type SecretRead,
  type SecretRollback,
  type SecretVersion,
  type SecretWrite,
} from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { VaultError } from '@ebbtide/vault';
import { Injectable } from '@nestjs/common';
import { Mounts } from '../vault/mounts';
import { Vault } from '../vault/vault';
import { Mount, readEach } from './mount';

/** A write that has been queued this long is refused, because its sender is about to time out. */
const MAX_QUEUED_MS = 10_000;

/** Reads and writes a tenant's secrets. A write that changes nothing adds no version, so each is safe to repeat. */
@Injectable()
export class SecretStore {
  private readonly writes = new KeyedMutex();
  private readonly handlers: ((clusterId: string, path: string) => void)[] = [];

  constructor(
    private readonly hosting: Hosting,
    private readonly vault: Vault,
    private readonly mounts: Mounts,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {}

  /** The handler is called after each write, even an unconfirmed one, since the vault may have applied it. */
  onWrite(handler: (clusterId: string, path: string) => void): void {
    this.handlers.push(handler);
  }

  /** The newest version at each path. */
  async list(ref: ClusterRef): Promise<SecretVersion[]> {
    const histories = await this.withMount(ref, false, async (mount) =>
      readEach(await mount.paths(), (path) => mount.history(path)),
    );
    return histories?.flatMap((history) => history.slice(-1)) ?? [];
  }

  async get(ref: ClusterRef, { path, version }: SecretRead): Promise<SecretContent> {
    const content = await this.withMount(ref, false, (mount) => mount.read(path, version));
    return content ?? throwNotFound(ref, path, version);
  }

  async history(ref: ClusterRef, path: string): Promise<SecretVersion[]> {
    const history = await this.withMount(ref, false, (mount) => mount.history(path));
    return history?.length ? history : throwNotFound(ref, path);
  }

  set(ref: ClusterRef, { path, entries, replace }: SecretWrite): Promise<SecretVersion> {
    checkSecretSize(entries);
    return this.write(ref, path, true, async (mount) => {
      const present = await mount.read(path);
      const kept = replace ? [] : (present?.entries ?? []);
      return put(mount, path, present, [...kept, ...entries]);
    });
  }

  delete(ref: ClusterRef, { path, keys, purge }: SecretDeletion): Promise<SecretVersion> {
    if (keys && purge)
      throw new EbbtideError(
        'invalid',
        'A purge erases the whole secret, so it cannot be limited to some keys.',
      );
    return this.write(ref, path, false, async (mount) => {
      if (keys) {
        const present = (await mount.read(path)) ?? throwNotFound(ref, path);
        const unknown = keys.find((key) => !present.entries.some((entry) => entry.key === key));
        if (unknown) throw new EbbtideError('not-found', `The secret ${path} has no key ${unknown}.`);
        const kept = present.entries.filter(({ key }) => !keys.includes(key));
        if (kept.length > 0) return put(mount, path, present, kept);
      }
      const newest = (await mount.history(path)).at(-1) ?? throwNotFound(ref, path);
      await (purge ? mount.purge(path) : mount.delete(path));
      return { ...newest, deleted: true };
    });
  }

  rollBack(ref: ClusterRef, { path, version }: SecretRollback): Promise<SecretVersion> {
    return this.write(ref, path, false, async (mount) => {
      const wanted = (await mount.history(path)).find((each) => each.version === version);
      if (wanted?.deleted) await mount.undelete(path, version);
      const { entries } = (await mount.read(path, version)) ?? throwNotFound(ref, path, version);
      return put(mount, path, await mount.read(path), entries);
    });
  }

  private write(
    ref: ClusterRef,
    path: string,
    create: boolean,
    work: (mount: Mount) => Promise<SecretVersion>,
  ): Promise<SecretVersion> {
    const queuedAt = this.clock.now();
    return this.writes.run(ref.id, async () => {
      if (this.clock.now() - queuedAt > MAX_QUEUED_MS)
        throw new EbbtideError(
          'unavailable',
          "The vault is busy with the cluster's other writes. Try again.",
        );
      const mayHaveWritten = (): void => this.handlers.forEach((handler) => handler(ref.id, path));
      const written = await this.withMount(ref, create, work).catch((error: unknown) => {
        if (error instanceof VaultError) mayHaveWritten();
        throw error;
      });
      if (!written) return throwNotFound(ref, path);
      mayHaveWritten();
      await this.recordWriteTime(ref);
      return written;
    });
  }

  /** A cluster that is not running gets another scheduled backup only if it is known to have changed. */
  private async recordWriteTime(ref: ClusterRef): Promise<void> {
    const cluster = this.hosting.cluster(ref.id);
    if (!cluster || cluster.status.instance) return;
    await applyStatus(this.hosting, cluster, 'secrets-store', { secretsWrittenAt: this.clock.timestamp() });
  }

  /** Runs the work on the cluster's mount. Undefined if it has no mount and `create` is false. */
  private async withMount<T>(
    ref: ClusterRef,
    create: boolean,
    work: (mount: Mount) => Promise<T>,
  ): Promise<T | undefined> {
    const cluster = await this.clusterOf(ref);
    if (!create && !hasVault(cluster)) return undefined;
    try {
      await this.mounts.ensure(cluster);
      return await work(new Mount(this.vault.client, ref.id));
    } catch (error) {
      if (!(error instanceof VaultError)) throw error;
      this.mounts.invalidate(ref.id);
      if (error.said.includes('check-and-set'))
        throw new EbbtideError('conflict', 'Someone else wrote the secret at the same moment. Try again.');
      if (error.said.includes('too large'))
        throw new EbbtideError('too-large', "The secret is larger than the vault's storage allows.");
      const { status, said } = error;
      this.log.warn({ cluster: ref.id, status, said }, 'A call to the vault failed');
      throw error;
    }
  }

  /** If the cached Cluster has no vault, the API server is asked, since the cache may be behind. */
  private async clusterOf(ref: ClusterRef): Promise<Cluster> {
    const cached = this.hosting.cluster(ref.id);
    const cluster = cached && hasVault(cached) ? cached : await this.hosting.api.get(Clusters, ref);
    const { namespace, name } = cluster?.metadata ?? {};
    if (cluster?.spec.id !== ref.id || namespace !== ref.namespace || name !== ref.name)
      throw new EbbtideError('not-found', `There is no cluster ${ref.name} with this id.`);
    return cluster;
  }
}

/** Writes a new version unless nothing changes. Of two entries with the same key, the later wins. */
async function put(
  mount: Mount,
  path: string,
  present: SecretContent | undefined,
  given: SecretEntry[],
): Promise<SecretVersion> {
  const asMap = (entries: SecretEntry[]): Map<string, string> =>
    new Map(entries.map(({ key, base64 }) => [key, base64]));
  const wanted = asMap(given);
  if (present && isDeepStrictEqual(asMap(present.entries), wanted)) {
    const { version, createdAt, deleted } = present;
    return { path, version, createdAt, deleted };
  }
  const entries = Array.from(wanted, ([key, base64]) => ({ key, base64 }));
  checkSecretSize(entries);
  const after = (present ?? (await mount.history(path)).at(-1))?.version ?? 0;
  if (after === 0 && (await mount.paths()).length >= SECRET_LIMITS.paths) {
    throw new EbbtideError(
      'too-large',
      `A cluster can have at most ${SECRET_LIMITS.paths} secrets. A deleted one counts until it is purged.`,
    );
  }
  return mount.write(path, entries, after);
}

function throwNotFound({ name }: ClusterRef, path: string, version?: number): never {
  const what = version === undefined ? `secret ${path}` : `version ${version} of the secret ${path}`;
  throw new EbbtideError('not-found', `Cluster ${name} has no ${what}.`);
}
