import { closeSync, fstatSync, openSync, statSync, type Stats } from 'node:fs';
import { join } from 'node:path';
import type { Clock } from '@ebbtide/clock';
import { hasCode, listFolder } from '@ebbtide/files';

/** `<restart count>.log`, with a time appended once the kubelet has rotated it. Older files are compressed. */
const LOG_NAME = /^(\d+)\.log(\.\d{8}-\d{6})?$/;
/** How long a deleted file whose end has not been collected stays open, and so keeps its disk space. */
const HOLD_MS = 60_000;

export interface LogFile {
  /** It stays the same when the file is renamed, and when the agent restarts. */
  id: string;
  descriptor: number;
  collectedBytes: number;
  deletedAt?: number;
}

/** Holds the containers' log files open, so that they can still be read after the kubelet has deleted their pod. */
export class LogFiles {
  /** By `<pod uid>/<container>/<restart count>`, oldest first. */
  private readonly files = new Map<string, LogFile[]>();

  constructor(
    private readonly root: string,
    private readonly clock: Pick<Clock, 'now'>,
  ) {}

  of(key: string): readonly LogFile[] {
    return this.files.get(key) ?? [];
  }

  /** Opens new files, and closes deleted ones that are no longer needed. */
  scan(): void {
    for (const pod of listFolder(this.root))
      for (const container of listFolder(join(this.root, pod)))
        this.openIn(join(this.root, pod, container), `${pod.slice(pod.lastIndexOf('_') + 1)}/${container}`);
    this.close((file) => {
      const { nlink, size } = fstatSync(file.descriptor);
      if (nlink > 0) return false;
      file.deletedAt ??= this.clock.now();
      return file.collectedBytes >= size || this.clock.now() - file.deletedAt >= HOLD_MS;
    });
  }

  close(isDone: (file: LogFile) => boolean = () => true): void {
    for (const [key, files] of this.files) {
      const { done = [], open } = Object.groupBy(files, (file) => (isDone(file) ? 'done' : 'open'));
      for (const { descriptor } of done) closeSync(descriptor);
      if (open) this.files.set(key, open);
      else this.files.delete(key);
    }
  }

  private openIn(folder: string, container: string): void {
    const current = (name: string): number => Number(name.endsWith('.log'));
    const names = listFolder(folder).filter((name) => LOG_NAME.test(name));
    for (const name of names.sort().sort((a, b) => current(a) - current(b))) {
      const [key, path] = [`${container}/${parseInt(name)}`, join(folder, name)];
      const isOpen = (stats: Stats): boolean => this.of(key).some(({ id }) => id === idOf(stats));
      try {
        if (isOpen(statSync(path))) continue;
        const descriptor = openSync(path, 'r');
        this.files.set(key, [
          ...this.of(key),
          { id: idOf(fstatSync(descriptor)), descriptor, collectedBytes: 0 },
        ]);
      } catch (error) {
        // The kubelet is rotating or deleting the files. The next scan opens them in the right order.
        if (hasCode(error, 'ENOENT')) return;
        throw error;
      }
    }
  }
}

/** A file system may give a new file the inode of a deleted one. */
function idOf({ ino, birthtimeMs }: Stats): string {
  return `${ino}-${Math.floor(birthtimeMs)}`;
}
