import { fstatSync } from 'node:fs';
import { createInterface } from 'node:readline';
import type { Duplex } from 'node:stream';
import type { Clock } from '@ebbtide/clock';
import { KeyedMutex } from '@ebbtide/concurrency';
import { messageOf } from '@ebbtide/sdk';
import type { ContainerOutput, OutputRequest } from '@ebbtide/tunnel';
import { log } from '../log';
import { readBackwards } from './cri-log';
import { LogFiles } from './log-files';

const SCAN_INTERVAL_MS = 500;
/** The gateway asks every few seconds while the node has a pod, unless the cluster keeps no logs. */
const IDLE_AFTER_MS = 300_000;

/** Answers the gateway's requests for what the node's containers have printed. The gateway keeps the cursors. */
export class ContainerLogs {
  private readonly files: LogFiles;
  /** A scan must not close a file that is being read. */
  private readonly mutex = new KeyedMutex();
  private scans: NodeJS.Timeout | undefined;
  private askedAt = 0;

  constructor(
    private readonly clock: Pick<Clock, 'now'>,
    root = '/var/log/pods',
  ) {
    this.files = new LogFiles(root, clock);
  }

  serve(stream: Duplex): void {
    const reply = async (line: string): Promise<unknown> =>
      stream.write(`${JSON.stringify(await this.read(JSON.parse(line) as OutputRequest))}\n`);
    createInterface({ input: stream })
      .on('line', (line) => {
        reply(line).catch((error: unknown) => {
          log(`The containers' logs could not be read: ${messageOf(error)}`);
          stream.destroy();
        });
      })
      .on('error', () => stream.destroy())
      .on('close', () => stream.destroy());
  }

  read({ containers, tailBytes, maxBytesEach, maxBytes }: OutputRequest): Promise<ContainerOutput[]> {
    this.askedAt = this.clock.now();
    // A scan that fails here fails for the next request too, which reports it.
    this.scans ??= setInterval(
      () => void this.scanUntilIdle().catch(() => undefined),
      SCAN_INTERVAL_MS,
    ).unref();
    return this.mutex.run('files', async () => {
      this.files.scan();
      const outputs: ContainerOutput[] = [];
      let room = maxBytes;
      for (const { key, cursor } of containers) {
        const output = await this.readOne(key, cursor, tailBytes, Math.min(maxBytesEach, room));
        if (output) outputs.push(output);
        if (output && 'base64' in output) room -= Buffer.byteLength(output.base64, 'base64');
      }
      return outputs;
    });
  }

  private scanUntilIdle(): Promise<void> {
    return this.mutex.run('files', () => {
      if (this.clock.now() - this.askedAt < IDLE_AFTER_MS) return Promise.resolve(this.files.scan());
      clearInterval(this.scans);
      this.scans = undefined;
      return Promise.resolve(this.files.close());
    });
  }

  /** Reads from the end, so that the work does not grow with what a container prints beyond `tailBytes`. */
  private async readOne(
    key: string,
    after: string | undefined,
    tailBytes: number,
    maxBytes: number,
  ): Promise<ContainerOutput | undefined> {
    const [lastId, lastEnd] = after?.split(':') ?? [];
    const all = this.files.of(key).map((file) => ({ file, size: fstatSync(file.descriptor).size }));
    const resumed = all.findIndex(({ file }) => file.id === lastId);
    const parts: Buffer[] = [];
    let bytes = 0;
    let cursor: string | undefined;
    for (const { file, size } of all.slice(Math.max(0, resumed)).reverse()) {
      const start = file.id === lastId ? Number(lastEnd) : 0;
      if (bytes > tailBytes) break;
      for await (const { output, end } of readBackwards(file.descriptor, start, size)) {
        cursor ??= `${file.id}:${end}`;
        parts.unshift(output);
        bytes += output.length;
        if (Math.min(bytes, tailBytes) > maxBytes) return { key, tooLarge: true };
        if (bytes > tailBytes) break;
      }
    }
    for (const { file, size } of all) file.collectedBytes = size;
    if (!cursor || bytes === 0) return undefined;
    const skipped = bytes > tailBytes || (after !== undefined && resumed < 0);
    return { key, cursor, base64: Buffer.concat(parts).subarray(-tailBytes).toString('base64'), skipped };
  }
}
