import type { SecretContent, SecretEntry, SecretVersion } from '@ebbtide/sdk';
import { layoutOf, type VaultClient } from '@ebbtide/vault';
import { fromStored, toStored, type Stored } from './values';

const READS_AT_ONCE = 10;

/** Reads each path, a few at a time. `read` may add to `paths`, which is emptied. */
export async function readEach<T>(paths: string[], read: (path: string) => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  while (paths.length > 0) results.push(...(await Promise.all(paths.splice(0, READS_AT_ONCE).map(read))));
  return results;
}

interface VersionMetadata {
  created_time: string;
  deletion_time: string;
  destroyed: boolean;
}

type Written = VersionMetadata & { version: number };

/** One cluster's KV v2 mount. */
export class Mount {
  private readonly root: string;

  constructor(
    private readonly client: VaultClient,
    clusterId: string,
  ) {
    this.root = layoutOf(clusterId).mount;
  }

  /** All paths in sorted order, including those of deleted secrets. */
  async paths(): Promise<string[]> {
    const paths: string[] = [];
    const folders = [''];
    await readEach(folders, async (folder) => {
      for (const name of await this.client.list(`${this.root}/metadata/${folder}`))
        (name.endsWith('/') ? folders : paths).push(folder + name);
    });
    return paths.sort();
  }

  /** A secret's versions, oldest first. Empty if the path has no secret. */
  async history(path: string): Promise<SecretVersion[]> {
    const answer = await this.client.read<{ data: { versions: Record<string, VersionMetadata> } }>(
      `${this.root}/metadata/${path}`,
    );
    return Object.entries(answer?.data.versions ?? {}).map(([version, metadata]) =>
      versionOf(path, { ...metadata, version: Number(version) }),
    );
  }

  /** Undefined if that version does not exist, or is deleted. */
  async read(path: string, version = 0): Promise<SecretContent | undefined> {
    const answer = await this.client.read<{ data: { data: Stored; metadata: Written } }>(
      `${this.root}/data/${path}?version=${version}`,
    );
    return answer && { ...versionOf(path, answer.data.metadata), entries: fromStored(answer.data.data) };
  }

  /** Fails unless `after` is the newest version, or 0 for a new path. */
  async write(path: string, entries: readonly SecretEntry[], after: number): Promise<SecretVersion> {
    const body = { data: toStored(entries), options: { cas: after } };
    const { data } = await this.client.call<{ data: Written }>('POST', `${this.root}/data/${path}`, body);
    return versionOf(path, data);
  }

  async delete(path: string): Promise<void> {
    await this.client.call('DELETE', `${this.root}/data/${path}`);
  }

  async undelete(path: string, version: number): Promise<void> {
    await this.client.call('POST', `${this.root}/undelete/${path}`, { versions: [version] });
  }

  async purge(path: string): Promise<void> {
    await this.client.call('DELETE', `${this.root}/metadata/${path}`);
  }
}

function versionOf(path: string, written: Written): SecretVersion {
  const deleted = written.destroyed || written.deletion_time !== '';
  return { path, version: written.version, createdAt: new Date(written.created_time).toISOString(), deleted };
}
