import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { rmSync, statSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { withSafeKill } from '@ebbtide/processes';
import { countSpentBuffer } from '@ebbtide/sockets';
import { DiskError, passReplies, passRequests, type Write } from './nbd-frames';

/**
 * `writethrough` acknowledges a write only once it is on disk. A client never resends an acknowledged write, so after a
 * power cut here its flush would otherwise succeed for writes that were lost.
 */
const QEMU_NBD = ['--format=raw', '--cache=writethrough', '--discard=unmap'];

export interface SessionHooks {
  beforeWrite(write: Write, signal: AbortSignal): Promise<void>;
  beforeReply(): Promise<void>;
  /** Called when the disk or qemu-nbd fails. */
  failed(cause: unknown): void;
}

/** One connection from a node, with its own qemu-nbd, whose lock on the image keeps out any other. */
export class NbdSession {
  private readonly stopping = new AbortController();
  private readonly over: Promise<void>;

  constructor(
    image: string,
    client: Socket,
    private readonly hooks: SessionHooks,
  ) {
    client.once('close', () => this.stopping.abort());
    this.over = this.serve(image, client);
  }

  /** Resolves once qemu-nbd has exited, after which no write of this session can reach the image. */
  end(): Promise<void> {
    this.stopping.abort();
    return this.over;
  }

  private async serve(image: string, client: Socket): Promise<void> {
    const { signal } = this.stopping;
    const path = join(tmpdir(), `${randomUUID()}.sock`);
    const child = withSafeKill(
      spawn('qemu-nbd', [...QEMU_NBD, `--socket=${path}`, image], { stdio: ['ignore', 'ignore', 'pipe'] }),
    );
    let stderr = '';
    let server: Socket | undefined;
    child.on('error', ({ message }) => (stderr = message));
    child.stderr.on('data', (text: Buffer) => (stderr = text.toString().trim().slice(0, 300)));
    const exited = new Promise<void>((resolve) =>
      child.once('close', () => {
        if (!server && !signal.aborted) this.hooks.failed(new Error(stderr || 'qemu-nbd ended'));
        resolve(this.stopping.abort());
      }),
    );
    try {
      const { size } = statSync(image);
      server = await connectWhenListening(path, signal);
      const admit = (write: Write): Promise<void> => this.hooks.beforeWrite(write, signal);
      await Promise.race([
        pipeline(passRequests(counted(client), size, admit), server, { signal }),
        pipeline(passReplies(counted(server), this.hooks.beforeReply), client, { signal }),
        once(signal, 'abort'),
      ]);
    } catch (error) {
      if (error instanceof DiskError) this.hooks.failed(error);
    }
    this.stopping.abort();
    for (const socket of [client, server]) socket?.destroy();
    child.kill('SIGKILL');
    await exited;
    rmSync(path, { force: true });
  }
}

async function* counted(socket: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  for await (const chunk of socket) {
    countSpentBuffer(chunk);
    yield chunk;
  }
}

async function connectWhenListening(path: string, signal: AbortSignal): Promise<Socket> {
  for (; ; await sleep(2, undefined, { signal })) {
    const socket = connect(path).on('error', () => socket.destroy());
    if (await once(socket, 'connect').then(Boolean, () => false)) return socket;
  }
}
