import * as fs from 'node:fs';
import { createSecureContext } from 'node:tls';
import { createAuthority, issue } from '@ebbtide/pki';
import { run } from '@ebbtide/processes';
import { BLOCK_BYTES, SERVER_CLIENT, VolumeServerClient } from '@ebbtide/volumes';
import { describe, expect, it } from '@jest/globals';
import { authority, COMMAND, context, request, SIZE, TestServer, until } from './testing';

const creation = { generation: 1, size: SIZE, create: true, attachment: 'a' };

describe('an image', () => {
  it('is made as a clean, sparse ext4 with an empty root that anyone may write', async () => {
    await using server = await TestServer.start();
    const { image, attachment } = await server.client.order(creation);
    expect([image?.size, attachment]).toEqual([SIZE, 'a']);
    expect(image?.usedBytes).toBeLessThan(SIZE / 4);
    await run('e2fsck', ['-n', '-f', server.image.path]);
    const listed = await run('debugfs', ['-R', 'ls -p /', server.image.path]);
    expect(listed.split('\n').filter((line) => /^\/[1-9]/.test(line))).toEqual([
      '/2/040777/0/0/.//',
      '/2/040777/0/0/..//',
    ]);
  });

  it('that is missing is reported, and is neither made nor served', async () => {
    await using server = await TestServer.start();
    const { image, attachment } = await server.attach('a');
    expect([image, attachment, fs.readdirSync(server.image.folder)]).toEqual([undefined, undefined, []]);
    await expect(server.connect()).rejects.toMatchObject({ code: 'conflict' });
  });

  it('that exists is never formatted, even if it holds no file system', async () => {
    await using server = await TestServer.attached({ 0: 7 });
    const before = fs.readFileSync(server.image.path);
    await server.client.order(creation);
    expect(fs.readFileSync(server.image.path).equals(before)).toBe(true);
  });

  it('that is removed while attached takes no more writes', async () => {
    await using server = await TestServer.attached();
    const node = await server.connect();
    fs.rmSync(server.image.path);
    expect((await server.attach('a')).image).toBeUndefined();
    expect(await node.write(0, 1)).toBe('closed');
    await expect(server.connect()).rejects.toMatchObject({ code: 'conflict' });
  });

  it('is enlarged with its data while attached, and never shrinks', async () => {
    await using server = await TestServer.attached();
    const node = await server.connect();
    await node.write(15, 7);
    expect(await server.attach('a', 2, 2 * SIZE)).toMatchObject({ image: { size: 2 * SIZE } });
    expect(await node.write(0, 1)).toBe('closed');
    await server.qemuIo('read -P 7 15M 4k', 'read -P 0 16M 16M', 'write -P 8 31M 1M');
    expect((await server.attach('a', 3, SIZE)).image?.size).toBe(2 * SIZE);
    expect(server.byteOf(31)).toBe(8);
  });
});

describe('an attachment', () => {
  it.each(['b', undefined])('that is replaced by %s can write nothing more', async (next) => {
    await using server = await TestServer.attached();
    const old = await server.connect();
    expect(await old.write(0, 1)).toBe(0);
    await server.attach(next, 2);
    expect([await old.write(0, 2), server.byteOf(0)]).toEqual(['closed', 1]);
    await expect(server.connect('a')).rejects.toMatchObject({ code: 'conflict' });
  });

  it('cannot finish a write that it began before it was replaced', async () => {
    await using server = await TestServer.attached();
    const old = await server.connect();
    const { checks } = server.image;
    old.socket.write(Buffer.concat([request(COMMAND.write, 0, 4_096), Buffer.alloc(4_095, 1)]));
    await until(() => server.image.checks > checks);
    await server.attach('b', 2);
    expect(await (await server.connect('b')).write(0, 2)).toBe(0);
    expect([await old.send(Buffer.of(1)), server.byteOf(0)]).toEqual(['closed', 2]);
  });

  it('keeps its connection through a repeated order, and through a late one', async () => {
    await using server = await TestServer.attached();
    await server.attach('b', 3);
    const node = await server.connect('b');
    await server.attach('b', 3);
    expect((await server.attach('a', 2)).attachment).toBe('b');
    expect(await node.write(0, 1)).toBe(0);
  });

  it('has only its newest connection', async () => {
    await using server = await TestServer.attached();
    const [first, second] = [await server.connect(), await server.connect()];
    expect([await second.write(0, 2), await first.write(0, 1), server.byteOf(0)]).toEqual([0, 'closed', 2]);
    expect((await server.client.report()).problem).toBeUndefined();
  });
});

describe('a request', () => {
  it.each([
    ['a write across the end', [request(COMMAND.write, SIZE - 512, 1_024), Buffer.alloc(1_024, 1)], 'closed'],
    ['a write far past the end', [request(COMMAND.write, 2 ** 39, 512), Buffer.alloc(512, 1)], 'closed'],
    ['a trim across the end', [request(COMMAND.trim, SIZE - 512, 1_024)], 'closed'],
    ['a read past the end', [request(COMMAND.read, SIZE, 512)], 22],
    ['no NBD frame', [Buffer.alloc(28, 1)], 'closed'],
  ])('is refused and changes nothing if it is %s', async (_, bytes, answer) => {
    await using server = await TestServer.attached({ 15: 7 });
    const before = fs.readFileSync(server.image.path);
    expect(await (await server.connect()).send(...bytes)).toBe(answer);
    expect((await server.client.report()).problem).toBeUndefined();
    expect(await (await server.connect()).write(15, 7)).toBe(0);
    expect(fs.readFileSync(server.image.path).equals(before)).toBe(true);
  });

  it.each(['discard 1M 2M', 'write -z 1M 2M'])(
    '"%s" zeroes its range and frees the space',
    async (command) => {
      await using server = await TestServer.attached({ 0: 7, 1: 7, 2: 7, 3: 7 });
      await server.qemuIo(command, 'read -P 7 0 1M', 'read -P 0 1M 2M', 'read -P 7 3M 1M');
      expect((await server.client.report()).image?.usedBytes).toBeLessThan(2.5 * BLOCK_BYTES);
    },
  );
});

describe('at the reserve', () => {
  it('a write waits with no error, and goes on when there is room', async () => {
    await using server = await TestServer.attached();
    server.image.isFull = true;
    expect((await server.client.report()).problem?.reason).toBe('DiskFull');
    const { checks } = server.image;
    const writing = server.qemuIo('write -P 7 0 1M');
    await until(() => server.image.checks >= checks + 2);
    expect(server.byteOf(0)).toBe(0);
    server.image.isFull = false;
    await writing;
    expect([server.byteOf(0), (await server.client.report()).problem]).toEqual([7, undefined]);
  });

  it('reads and trims go on as long as no write waits ahead of them', async () => {
    await using server = await TestServer.attached({ 0: 7 });
    server.image.isFull = true;
    await server.qemuIo('read -P 7 0 1M', 'discard 0 1M');
    expect(server.byteOf(0)).toBe(0);
  });

  it('a write that waits does not hold up the next attachment, and never lands', async () => {
    await using server = await TestServer.attached();
    const old = await server.connect();
    server.image.isFull = true;
    const { checks } = server.image;
    const waiting = old.write(0, 1);
    await until(() => server.image.checks > checks);
    await server.attach('b', 2);
    server.image.isFull = false;
    await (await server.connect('b')).write(1, 2);
    expect([await waiting, server.byteOf(0), server.byteOf(1)]).toEqual(['closed', 0, 2]);
  });

  it('no image is made', async () => {
    await using server = await TestServer.start();
    server.image.isFull = true;
    expect((await server.client.order(creation)).problem?.reason).toBe('DiskFull');
    expect(fs.readdirSync(server.image.folder)).toEqual([]);
  });
});

describe('a caller', () => {
  it('with another name from the same authority is refused on every route', async () => {
    await using server = await TestServer.attached();
    const credential = await issue(authority, { commonName: 'a'.repeat(20), usage: 'client' });
    const tls = createSecureContext({ ...credential, ca: authority.cert });
    const other = new VolumeServerClient('one', server.address, tls);
    const calls = [other.report(), other.order(creation), other.connect('a'), other.snapshot()];
    expect(await Promise.allSettled(calls)).toMatchObject(Array(4).fill({ reason: { code: 'forbidden' } }));
  });

  it('with the right name from another authority fails the handshake', async () => {
    await using server = await TestServer.start();
    const credential = await issue(await createAuthority('other'), {
      commonName: SERVER_CLIENT,
      usage: 'client',
    });
    const tls = createSecureContext({ ...credential, ca: authority.cert });
    await expect(new VolumeServerClient('one', server.address, tls).report()).rejects.toThrow();
  });

  it("does not take another volume's server for its own", async () => {
    await using server = await TestServer.start('one');
    await expect(new VolumeServerClient('two', server.address, context).report()).rejects.toMatchObject({
      code: 'ERR_TLS_CERT_ALTNAME_INVALID',
    });
  });
});
