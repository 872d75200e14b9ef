import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { listFolder, readState, writeState } from '@ebbtide/files';

/** Values that are kept in memory, and in a folder with one file for each id. */
export class StateFolder<T extends object> {
  private readonly values = new Map<string, T>();

  constructor(
    private readonly folder: string,
    private readonly idOf: (value: T) => string,
  ) {
    for (const file of listFolder(folder)) {
      const value = readState<T>(join(folder, file));
      if (value) this.values.set(idOf(value), value);
    }
  }

  get(id: string): T | undefined {
    return this.values.get(id);
  }

  all(): T[] {
    return [...this.values.values()];
  }

  save(value: T): T {
    const id = this.idOf(value);
    writeState(join(this.folder, `${id}.json`), value);
    this.values.set(id, value);
    return value;
  }

  remove(id: string): void {
    rmSync(join(this.folder, `${id}.json`), { force: true });
    this.values.delete(id);
  }
}
