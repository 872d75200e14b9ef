import { createHash } from 'node:crypto';
import { readEach, type Mount } from '../store/mount';
import { isReferenced, type References } from './references';

/** Caches the newest version of each secret in one cluster's mount. A path is read again only after a write to it. */
export class StoredVersions {
  private paths: Promise<Set<string>> | undefined;
  private readonly newest = new Map<string, Promise<string>>();

  constructor(private readonly mount: () => Mount) {}

  written(path: string): void {
    this.newest.delete(path);
    // If the path turns out to hold no secret, it does not change any digest.
    this.paths?.then((paths) => paths.add(path)).catch(() => undefined);
  }

  forget(): void {
    this.paths = undefined;
    this.newest.clear();
  }

  /** Reads only paths that exist, which bounds the reads that a tenant can cause. */
  async digestOf(references: References): Promise<string> {
    try {
      this.paths ??= this.listPaths();
      const used = [...(await this.paths)].filter((path) => isReferenced(path, references)).sort();
      const versions = await readEach(used, (path) => this.newestAt(path));
      return createHash('sha256').update(versions.join('')).digest('hex').slice(0, 16);
    } catch (error) {
      this.forget();
      throw error;
    }
  }

  private async listPaths(): Promise<Set<string>> {
    return new Set(await this.mount().paths());
  }

  private newestAt(path: string): Promise<string> {
    const read = async (): Promise<string> => JSON.stringify((await this.mount().history(path)).at(-1)) ?? '';
    const newest = this.newest.get(path) ?? read();
    this.newest.set(path, newest);
    return newest;
  }
}
