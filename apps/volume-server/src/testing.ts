// A volume's real server on loopback, and the clients with which tests call it.
import * as fs from 'node:fs';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runInThisContext } from 'node:vm';
import { ByteReader } from '@ebbtide/backup';
import { pollUntil } from '@ebbtide/concurrency';
import { createAuthority, issue } from '@ebbtide/pki';
import { run } from '@ebbtide/processes';
import { listen, type HostPort } from '@ebbtide/sockets';
import {
  BLOCK_BYTES,
  clientContext,
  serverNameOf,
  VolumeServerClient,
  type Block,
  type DiskSpace,
} from '@ebbtide/volumes';
import { createVolumeServer } from './http-server';
import { Image } from './image';
import { ServedVolume } from './served-volume';

export const SIZE = 16 * BLOCK_BYTES;
export const COMMAND = { read: 0, write: 1, flush: 3, trim: 4, writeZeroes: 6 };
export const authority = await createAuthority('volumes');
export const context = await clientContext(authority);

// An ordinary user's PATH lacks mke2fs, and child processes do not get Jest's copy of the environment.
const { env } = runInThisContext('process') as NodeJS.Process;
env['PATH'] = `${env['PATH'] ?? ''}:/usr/sbin:/sbin`;

export async function until(holds: () => boolean | Promise<boolean>): Promise<void> {
  if (!(await pollUntil(holds, { timeoutMs: 20_000, intervalMs: 5 })))
    throw new Error(`This never came true: ${holds.toString()}`);
}

/** An image whose disk can be made to look full. */
class TestImage extends Image {
  isFull = false;
  /** How often the free space was checked, which happens for each write that arrives or waits. */
  checks = 0;

  override space(): DiskSpace {
    this.checks++;
    return this.isFull ? new Image(this.folder, Number.MAX_SAFE_INTEGER).space() : super.space();
  }
}

export class TestServer implements AsyncDisposable {
  readonly image = new TestImage(fs.mkdtempSync(join(tmpdir(), 'ebbtide-volume-')), 0);
  readonly volume = new ServedVolume(this.image);
  address!: HostPort;
  client!: VolumeServerClient;
  private readonly cleanups = new DisposableStack();

  /** Starts a server that has no image. */
  static async start(name = 'one'): Promise<TestServer> {
    const self = new TestServer();
    const credential = await issue(authority, { hosts: [serverNameOf(name)], usage: 'server' });
    const server = createVolumeServer(self.volume, { ca: authority.cert, ...credential });
    server.on('connection', (socket: Socket) => self.cleanups.defer(() => socket.destroy()));
    self.cleanups.defer(() => server.close());
    await listen(server, { host: '127.0.0.1', port: 0 });
    self.address = { host: '127.0.0.1', port: (server.address() as AddressInfo).port };
    self.client = new VolumeServerClient(name, self.address, context);
    return self;
  }

  /** Starts a server with the attachment `a`, and an image that has only these blocks and no file system. */
  static async attached(fills: Record<number, number> = {}, name?: string): Promise<TestServer> {
    const self = await TestServer.start(name);
    await self.client.replaceImage(SIZE, blocksOf(fills));
    await self.attach('a');
    return self;
  }

  attach(attachment: string | undefined, generation = 1, size = SIZE): ReturnType<ServedVolume['apply']> {
    return this.client.order({ generation, size, create: false, attachment });
  }

  async connect(attachment = 'a'): Promise<RawClient> {
    return RawClient.over(await this.client.connect(attachment));
  }

  /** Runs QEMU's own client, which reconnects as on a node. It fails if a command does. */
  async qemuIo(...commands: string[]): Promise<string> {
    const path = join(this.image.folder, 'relay.sock');
    const relay = createServer((near) => {
      near.on('error', () => near.destroy());
      this.client.connect('a').then(
        (far) => near.pipe(far.once('close', () => near.destroy())).pipe(near),
        () => near.destroy(),
      );
    });
    await listen(relay, { path });
    const options = `driver=nbd,server.type=unix,server.path=${path},discard=unmap,reconnect-delay=20`;
    const args = ['--image-opts', options, ...commands.flatMap((command) => ['-c', command])];
    return run('qemu-io', args, { signal: AbortSignal.timeout(25_000) }).finally(() => relay.close());
  }

  /** The first byte of a block, as it is in the file. */
  byteOf(index: number): number | undefined {
    return fs.readFileSync(this.image.path)[index * BLOCK_BYTES];
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.cleanups.dispose();
    await this.volume.apply({ generation: Infinity, size: 0, create: false });
    fs.rmSync(this.image.folder, { recursive: true });
  }
}

/** `fills` maps each block's index to the byte that fills it. */
export async function* blocksOf(fills: Record<number, number>): AsyncGenerator<Block> {
  for (const [index, fill] of Object.entries(fills))
    yield { index: Number(index), data: Buffer.alloc(BLOCK_BYTES, fill) };
}

/** Maps each block's index to its first byte. */
export async function fillsOf(blocks: AsyncIterable<Block>): Promise<Record<number, number | undefined>> {
  const fills: Record<number, number | undefined> = {};
  for await (const { index, data } of blocks) fills[index] = data[0];
  return fills;
}

/** Big-endian fields, each with its count of bytes. */
export function fields(...list: [bytes: number, value: number][]): Buffer {
  const hex = list.map(([bytes, value]) => value.toString(16).padStart(2 * bytes, '0'));
  return Buffer.from(hex.join(''), 'hex');
}

export function option(type: number, data = Buffer.alloc(0)): Buffer {
  return Buffer.concat([Buffer.from('IHAVEOPT'), fields([4, type], [4, data.length]), data]);
}

export function request(command: number, offset: number, length: number, flags = 0): Buffer {
  return fields([4, 0x25609513], [2, flags], [2, command], [8, 1], [8, offset], [4, length]);
}

/** NBD's error number, with 0 for success, or that the connection ended with no answer. */
type Answer = number | 'closed';

/** An NBD client that sends whatever it is told, and never reconnects. */
export class RawClient {
  private readonly reader: ByteReader;

  private constructor(readonly socket: Socket) {
    this.reader = new ByteReader(socket);
  }

  static async over(socket: Socket): Promise<RawClient> {
    const [self, structuredReplies, go, ack] = [new RawClient(socket), 8, 7, 1];
    await self.reader.take(18);
    socket.write(Buffer.concat([fields([4, 3]), option(structuredReplies), option(go, Buffer.alloc(6))]));
    for (let acks = 0; acks < 2;) {
      const header = await self.reader.take(20);
      await self.reader.take(header.readUInt32BE(16));
      if (header.readUInt32BE(12) === ack) acks++;
    }
    return self;
  }

  /** Fills the first page of a block. */
  write(index: number, fill: number): Promise<Answer> {
    return this.send(request(COMMAND.write, index * BLOCK_BYTES, 4_096), Buffer.alloc(4_096, fill));
  }

  /** Resolves with the next answer. */
  async send(...bytes: Buffer[]): Promise<Answer> {
    this.socket.write(Buffer.concat(bytes));
    try {
      const start = await this.reader.take(16);
      if (start.readUInt32BE() === 0x67446698) return start.readUInt32BE(4);
      const body = await this.reader.take((await this.reader.take(4)).readUInt32BE());
      return start.readUInt16BE(6) & (1 << 15) ? body.readUInt32BE() : 0;
    } catch {
      return 'closed';
    }
  }
}

/** Whether work is still waiting after another server has been started and has answered a write. */
export async function isHeld(work: Promise<unknown>): Promise<boolean> {
  let isSettled = false;
  void Promise.allSettled([work]).then(() => (isSettled = true));
  await using other = await TestServer.attached();
  await (await other.connect()).write(0, 1);
  return !isSettled;
}
