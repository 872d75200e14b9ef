import * as fs from 'node:fs';
import { Clock } from '@ebbtide/clock';
import { describe, expect, it, jest } from '@jest/globals';
import { BLOCK_BYTES, ClusterSnapshots, DISK_MISSING, IMAGE_FILE } from '@ebbtide/volumes';
import { blocksOf, COMMAND, context, fillsOf, isHeld, request, SIZE, TestServer, until } from './testing';

/** What this process has open in the server's folder, removed files included. */
function openFilesOf({ image }: TestServer): string[] {
  return fs
    .readdirSync('/proc/self/fd')
    .map((fd) => `/proc/self/fd/${fd}`)
    .flatMap((link) => (fs.existsSync(link) ? fs.readlinkSync(link) : []))
    .filter((path) => path.startsWith(image.folder));
}

describe('a snapshot', () => {
  it('is the image as it was, although all of it is overwritten or trimmed before it is read', async () => {
    await using server = await TestServer.attached({ 0: 1, 1: 2, 2: 3, 7: 4, 8: 5, 15: 6 });
    const before = fs.readFileSync(server.image.path);
    await using snapshot = await server.volume.snapshot();
    snapshot.thaw();
    await server.qemuIo('write -P 8 1020k 8k', 'write -P 9 0 8M', 'discard 8M 8M', 'write -P 9 12M 1M');
    const after = Buffer.alloc(SIZE);
    for await (const { index, data } of snapshot.blocks()) data.copy(after, index * BLOCK_BYTES);
    expect(after.equals(before)).toBe(true);
    expect([server.byteOf(0), server.byteOf(15)]).toEqual([9, 0]);
    expect(fs.readdirSync(server.image.folder)).toEqual([IMAGE_FILE]);
  });

  it('stays correct while writes and reads alternate, beside a later snapshot', async () => {
    await using server = await TestServer.attached({ 0: 1, 1: 2, 2: 3, 3: 4 });
    const node = await server.connect();
    await using first = await server.volume.snapshot();
    first.thaw();
    await node.write(0, 8);
    await using second = await server.volume.snapshot();
    second.thaw();
    const read = [];
    for await (const { index, data } of first.blocks()) {
      read.push(data[0]);
      for (const later of [index + 1, index + 2]) await node.write(later, 9);
    }
    expect(read).toEqual([1, 2, 3, 4]);
    expect(await fillsOf(second.blocks())).toEqual({ 0: 8, 1: 2, 2: 3, 3: 4 });
  });

  it('holds writes until it is thawed, and then sends only the blocks with data', async () => {
    await using server = await TestServer.attached({ 0: 1, 9: 2 });
    const node = await server.connect();
    await node.write(5, 0);
    const snapshot = await server.client.snapshot();
    const writing = node.write(0, 9);
    expect([await isHeld(writing), server.byteOf(0)]).toEqual([true, 1]);
    snapshot.thaw();
    expect([await writing, snapshot.size]).toEqual([0, SIZE]);
    expect(await fillsOf(snapshot.blocks())).toEqual({ 0: 1, 9: 2 });
  });

  it('lets writes go on if it is closed with no thaw', async () => {
    await using server = await TestServer.attached({ 0: 1 });
    const node = await server.connect();
    const snapshot = await server.client.snapshot();
    const writing = node.write(0, 9);
    snapshot.close();
    expect([await writing, server.byteOf(0)]).toEqual([0, 9]);
  });

  it('fails if there is no room to copy a block aside, and the trim goes on', async () => {
    await using server = await TestServer.attached({ 0: 1, 1: 2 });
    const node = await server.connect();
    await using snapshot = await server.volume.snapshot();
    snapshot.thaw();
    server.image.isFull = true;
    expect(await node.send(request(COMMAND.trim, 0, BLOCK_BYTES))).toBe(0);
    await expect(fillsOf(snapshot.blocks())).rejects.toThrow('no room');
  });

  it.each([
    ['a copy would leave little room', () => 512 * BLOCK_BYTES],
    ['a write has no room but for its copies', (hasCopies: boolean) => (hasCopies ? 0 : 2 ** 31)],
  ])('fails and frees its copies before it is read if %s, and the write goes on', async (_, roomWith) => {
    await using server = await TestServer.attached({ 0: 1, 1: 2 });
    const node = await server.connect();
    await using snapshot = await server.volume.snapshot();
    snapshot.thaw();
    await node.write(0, 9);
    const hasCopies = () => openFilesOf(server).some((path) => path.endsWith('(deleted)'));
    expect(hasCopies()).toBe(true);
    jest
      .spyOn(server.image, 'space')
      .mockImplementation(() => ({ room: roomWith(hasCopies()), total: 2 ** 40 }));
    expect([await node.write(1, 9), hasCopies()]).toEqual([0, false]);
    await expect(fillsOf(snapshot.blocks())).rejects.toThrow('no room');
  });

  it('releases the image before that is replaced, and no other snapshot begins meanwhile', async () => {
    await using server = await TestServer.attached({ 0: 1 });
    await server.attach(undefined, 2);
    await using snapshot = await server.volume.snapshot();
    const replace = server.image.replace.bind(server.image);
    jest.spyOn(server.image, 'replace').mockImplementation(async (...args) => {
      expect(openFilesOf(server)).toEqual([]);
      await expect(server.volume.snapshot()).rejects.toMatchObject({ code: 'conflict' });
      return replace(...args);
    });
    await server.volume.replaceImage(SIZE, blocksOf({ 0: 7 }), 1);
    expect(server.byteOf(0)).toBe(7);
    await expect(fillsOf(snapshot.blocks())).rejects.toThrow('being restored');
  });
});

describe("a cluster's snapshots", () => {
  function snapshotsOf(
    servers: Record<string, TestServer>,
    onMissing: (volume: any) => void = () => undefined,
    status = {},
  ) {
    const items = Object.entries(servers).map(([name, { address }]) => ({
      metadata: { name },
      spec: { handle: name, transfers: {} },
      status: { capacity: SIZE, created: true, server: address, ...status },
    }));
    const named = (name: string) => items.find(({ metadata }) => metadata.name === name)!;
    const api: any = {
      list: async () => ({ items }),
      get: async (_: unknown, { name }: any) => named(name),
      patch: async (_: unknown, { name }: any, { spec }: any) => Object.assign(named(name).spec, spec),
    };
    return new ClusterSnapshots(api, context, new Clock(), { id: 'c', namespace: 'n' } as never, onMissing);
  }
  const read = async (snapshots: ClusterSnapshots) =>
    Promise.all((await snapshots.take()).map(({ image }) => image && fillsOf(image.blocks())));

  /** The second server takes its snapshot only once the first has, and `meanwhile` is over. */
  function delay(first: TestServer, second: TestServer, meanwhile: () => Promise<unknown>) {
    const taken = jest.spyOn(first.volume, 'snapshot');
    const snapshot = second.volume.snapshot.bind(second.volume);
    jest.spyOn(second.volume, 'snapshot').mockImplementation(async () => {
      await until(() => taken.mock.results.length > 0);
      await taken.mock.results[0]!.value;
      await meanwhile();
      return snapshot();
    });
  }

  it.each([
    ['sent after the first snapshot', 0],
    ['under way at the first snapshot', 100],
  ])('hold no write that followed one which another lacks, if that was %s', async (_, sentBefore) => {
    await using one = await TestServer.attached({}, 'one');
    await using two = await TestServer.attached({}, 'two');
    const [first, second] = [await one.connect(), await two.connect()];
    const cause = Buffer.concat([request(COMMAND.write, 0, 4_096), Buffer.alloc(4_096, 1)]);
    const { checks } = one.image;
    first.socket.write(cause.subarray(0, sentBefore));
    await until(() => sentBefore === 0 || one.image.checks > checks);
    let both: Promise<unknown> | undefined;
    delay(one, two, () =>
      isHeld((both = first.send(cause.subarray(sentBefore)).then(() => second.write(0, 2)))),
    );
    await using snapshots = snapshotsOf({ one, two });
    expect(await read(snapshots)).toEqual([{}, {}]);
    expect([await both, one.byteOf(0), two.byteOf(0)]).toEqual([0, 1, 2]);
  });

  it('report a missing disk, for which no server starts', async () => {
    await using one = await TestServer.start('one');
    const missing: string[] = [];
    await using snapshots = snapshotsOf({ one }, ({ metadata }) => missing.push(metadata.name), {
      server: undefined,
      problem: DISK_MISSING,
    });
    expect([await read(snapshots), missing]).toEqual([[undefined], ['one']]);
  });

  it('hold a volume that was put back after it was last found missing', async () => {
    await using one = await TestServer.attached({ 3: 7 });
    await using snapshots = snapshotsOf({ one }, undefined, {
      problem: { reason: 'ImageMissing', message: '' },
    });
    expect(await read(snapshots)).toEqual([{ 3: 7 }]);
  });

  it('report a missing image, and still include the other volumes', async () => {
    await using one = await TestServer.start('one');
    await using two = await TestServer.attached({ 3: 7 }, 'two');
    const missing: string[] = [];
    await using snapshots = snapshotsOf({ one, two }, ({ metadata }) => missing.push(metadata.name));
    expect([await read(snapshots), missing]).toEqual([[undefined, { 3: 7 }], ['one']]);
  });
});
