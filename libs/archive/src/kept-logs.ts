import { constants } from 'node:fs';
import { open, readFile, rename, rm, writeFile, type FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import type { Clock } from '@ebbtide/clock';
import { KeyedMutex } from '@ebbtide/concurrency';
import { createFolderDurably, listFolder, syncFolder } from '@ebbtide/files';
import { EbbtideError, KEPT_LOG_ID_PATTERN, KEPT_LOGS, type LogWrite, type StoredLog } from '@ebbtide/sdk';
import { LRUCache } from 'lru-cache';
import { backupSpaceOf, ifMissing } from './files';
import { isExpired, surplusOf } from './log-retention';

const FORMAT = 1;
/** Every cluster with a node writes in turn, so the cache must hold the descriptions of all their logs. */
const CACHED_LOGS = 50_000;
const RING_BYTES = KEPT_LOGS.containerBytes;

/**
 * The kept logs on this host, a folder for each cluster. Each log is two files. `<id>.json` describes it, and `<id>.out`
 * is a ring buffer in which byte N of the output is at N modulo the ring's size.
 */
export class KeptLogs {
  private readonly root: string;
  private readonly mutex = new KeyedMutex();
  private readonly cache = new LRUCache<string, Map<string, StoredLog>>({
    maxSize: CACHED_LOGS,
    sizeCalculation: ({ size }) => size + 1,
  });

  constructor(
    stateDir: string,
    private readonly clock: Pick<Clock, 'now'>,
    private readonly reserve?: number,
  ) {
    this.root = join(stateDir, 'kept-logs');
  }

  list(clusterId: string): Promise<StoredLog[]> {
    return this.withIndex(clusterId, (index) =>
      Promise.resolve([...index.values()].filter((log) => !isExpired(log, this.clock.now()))),
    );
  }

  read(clusterId: string, id: string): Promise<Buffer> {
    return this.withIndex(clusterId, async (index) => {
      const log = index.get(id);
      if (!log || isExpired(log, this.clock.now()))
        throw new EbbtideError('not-found', 'That log is not kept, or is no longer kept.');
      const ring = (await readFile(this.pathOf(clusterId, id, 'out')).catch(ifMissing)) ?? Buffer.alloc(0);
      const seam = log.written % RING_BYTES;
      return Buffer.concat([ring.subarray(seam, log.bytes), ring.subarray(0, seam)]);
    });
  }

  /** Resolves to each log as it is now stored. A repeated write adds no output. */
  write(clusterId: string, writes: LogWrite[]): Promise<StoredLog[]> {
    return this.withIndex(clusterId, async (index) => {
      const folder = join(this.root, clusterId);
      await createFolderDurably(folder);
      if (backupSpaceOf(this.root, this.reserve).room < 0)
        throw new EbbtideError('unavailable', "The installation's disk has no room for logs.");
      const stored: StoredLog[] = [];
      try {
        for (const write of writes) {
          const log = await this.writeOne(clusterId, write, index.get(write.log.id));
          index.set(log.id, log);
          stored.push(log);
        }
      } finally {
        await this.prune(clusterId, index);
      }
      // The node that has the only other copy may be released as soon as this resolves.
      await syncFolder(folder);
      return stored;
    });
  }

  /** Erases every cluster's logs that are past their age. */
  async expire(): Promise<void> {
    const failures: unknown[] = [];
    for (const clusterId of listFolder(this.root))
      await this.withIndex(clusterId, (index) => this.prune(clusterId, index)).catch((error: unknown) =>
        failures.push(error),
      );
    if (failures.length > 0) throw failures[0];
  }

  erase(clusterId: string): Promise<void> {
    return this.mutex.run(clusterId, () => {
      this.cache.delete(clusterId);
      return rm(join(this.root, clusterId), { recursive: true, force: true });
    });
  }

  private async writeOne(
    clusterId: string,
    { log, after, output }: LogWrite,
    before?: StoredLog,
  ): Promise<StoredLog> {
    // A log that was evicted while its container runs starts again, without its beginning.
    let { written, truncated, cursor } = before ?? {
      written: 0,
      truncated: after !== undefined,
      cursor: after,
    };
    const isNext = cursor === after;
    let bytes: Buffer | undefined;
    if (output && isNext) {
      bytes = Buffer.from(output.base64, 'base64');
      written = (output.skipped ? 0 : written) + bytes.length;
      truncated ||= output.skipped || written > RING_BYTES;
      cursor = output.cursor;
    }
    const stored: StoredLog = {
      ...log,
      complete: log.complete && (isNext || cursor === output?.cursor),
      ...{ written, truncated, cursor, bytes: Math.min(written, RING_BYTES) },
      updatedAt: new Date(this.clock.now()).toISOString(),
    };
    const draft = this.pathOf(clusterId, log.id, 'new');
    // The draft is written first, so that a full disk refuses it before any kept output has been overwritten.
    await writeFile(draft, JSON.stringify({ format: FORMAT, ...stored }), { mode: 0o600, flush: true });
    if (bytes) await writeToRing(this.pathOf(clusterId, log.id, 'out'), written - bytes.length, bytes);
    await rename(draft, this.pathOf(clusterId, log.id, 'json'));
    return stored;
  }

  private async prune(clusterId: string, index: Map<string, StoredLog>): Promise<void> {
    for (const { id } of surplusOf([...index.values()], this.clock.now())) {
      index.delete(id);
      for (const extension of ['json', 'out'])
        await rm(this.pathOf(clusterId, id, extension), { force: true });
    }
  }

  private withIndex<T>(clusterId: string, work: (index: Map<string, StoredLog>) => Promise<T>): Promise<T> {
    return this.mutex.run(clusterId, async () => {
      const index = this.cache.get(clusterId) ?? (await this.load(clusterId));
      // The cache measures only a value that it does not have yet.
      this.cache.delete(clusterId);
      this.cache.set(clusterId, index);
      return work(index);
    });
  }

  /** Also removes what a crash or a power cut has left half written. */
  private async load(clusterId: string): Promise<Map<string, StoredLog>> {
    const folder = join(this.root, clusterId);
    const index = new Map<string, StoredLog>();
    const names = listFolder(folder);
    for (const name of names.filter((each) => each.endsWith('.json'))) {
      const log = parseLog(await readFile(join(folder, name), 'utf8'));
      if (log) index.set(log.id, log);
    }
    for (const name of names) if (!index.has(name.replace(/\.(json|out)$/, ''))) await rm(join(folder, name));
    return index;
  }

  private pathOf(clusterId: string, id: string, extension: string): string {
    if (!KEPT_LOG_ID_PATTERN.test(id)) throw new EbbtideError('invalid', 'That is not the id of a kept log.');
    return join(this.root, clusterId, `${id}.${extension}`);
  }
}

/** Returns undefined for a damaged file. */
function parseLog(text: string): StoredLog | undefined {
  let parsed: StoredLog & { format: unknown };
  try {
    parsed = JSON.parse(text) as typeof parsed;
  } catch {
    return undefined;
  }
  const { format, ...log } = parsed;
  if (format !== FORMAT)
    throw new Error(
      `A kept log has format ${JSON.stringify(format)}, and this version reads only format ${FORMAT}.`,
    );
  return log;
}

/**
 * Writing at position 0 replaces the ring's content. The file grows before anything is overwritten, so a full disk
 * leaves the kept output as it was. It is synced, because output that a description counts is never collected again.
 */
async function writeToRing(path: string, position: number, bytes: Buffer): Promise<void> {
  await using file = await open(path, constants.O_WRONLY | constants.O_CREAT, 0o600);
  const { size } = await file.stat();
  const length = Math.min(position + bytes.length, RING_BYTES);
  if (length > size) await writeAt(file, size, Buffer.alloc(length - size));
  await writeAt(file, position, bytes);
  if (length < size) await file.truncate(length);
  await file.datasync();
}

async function writeAt(ring: FileHandle, position: number, bytes: Buffer): Promise<void> {
  for (let done = 0; done < bytes.length;) {
    const at = (position + done) % RING_BYTES;
    done += (await ring.write(bytes, done, Math.min(bytes.length - done, RING_BYTES - at), at)).bytesWritten;
  }
}
