import * as fs from 'node:fs';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { backupName, DiskArchive, RemoteArchive } from '@ebbtide/archive';
import { Clock } from '@ebbtide/clock';
import { writeAtomically } from '@ebbtide/files';
import { createAuthority, issue } from '@ebbtide/pki';
import { listen } from '@ebbtide/sockets';
import { afterAll, expect, it } from '@jest/globals';
import { createArchiveServer } from './archive-server';

const ID = 'a'.repeat(20);
const folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-archive-'));
const ca = await createAuthority('test');

async function tlsOf(commonName: string) {
  const { cert, key } = await issue(ca, { commonName, hosts: ['127.0.0.1'], usage: 'both' });
  for (const [name, pem] of Object.entries({ 'ca.crt': ca.cert, 'tls.crt': cert, 'tls.key': key }))
    writeAtomically(join(folder, commonName, name), pem);
  return join(folder, commonName);
}

const data = join(folder, 'data');
const server = createArchiveServer(new DiskArchive(new Clock(), data), await tlsOf('archive'), {
  warn: () => undefined,
});
await listen(server, { host: '127.0.0.1', port: 0 });
const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
const archive = new RemoteArchive(url, await tlsOf('control-plane'));
const backup = (day: number) =>
  ({
    reason: 'upgrade',
    takenAt: new Date(Date.UTC(2026, 0, day)),
    keep: { count: 5, bytes: 2 ** 30 },
  }) as const;
const events = (...items: object[]) =>
  Readable.from([Buffer.from(JSON.stringify({ apiVersion: 'audit.k8s.io/v1', items }))]);

afterAll(() => {
  server.close().closeAllConnections();
  fs.rmSync(folder, { recursive: true });
});

it('returns the bytes of a backup, and says when there is none', async () => {
  const sealed = Buffer.alloc(300_000, 'sealed');
  const name = await archive.addBackup(ID, Readable.from([sealed]), backup(1));
  expect(await archive.backups(ID)).toMatchObject([{ name, reason: 'upgrade', bytes: sealed.length }]);
  expect((await buffer(archive.readBackup(ID, name))).equals(sealed)).toBe(true);
  await expect(buffer(archive.readBackup(ID, '../../x'))).rejects.toMatchObject({ code: 'not-found' });
});

it('keeps no part of a backup whose source fails, and reports that failure', async () => {
  async function* failing() {
    yield await Promise.resolve(Buffer.alloc(100_000));
    await new Promise((resolve) => setTimeout(resolve, 50));
    throw new Error('etcd is gone.');
  }
  await expect(archive.addBackup(ID, failing(), backup(2))).rejects.toThrow('etcd is gone');
  await archive.addBackup(ID, Readable.from([Buffer.from('next')]), backup(3));
  expect((await archive.backups(ID)).map(({ takenAt }) => new Date(takenAt).getUTCDate())).toEqual([1, 3]);
});

it('carries kept logs unchanged, and erases them', async () => {
  const [id, bytes] = ['c'.repeat(32), Buffer.from([0, 27, 255, 10])];
  const write: any = {
    log: { id },
    output: { base64: bytes.toString('base64'), cursor: '1', skipped: false },
  };
  expect(await archive.writeLogs(ID, [write])).toMatchObject([{ id, cursor: '1', bytes: 4 }]);
  await archive.expireLogs();
  expect([await archive.logs(ID), await archive.readLog(ID, id)]).toMatchObject([[{ id }], bytes]);
  await archive.eraseLogs(ID);
  await expect(archive.readLog(ID, id)).rejects.toMatchObject({ code: 'not-found' });
});

it('carries chunks and their lists, and sweeps those that no backup needs', async () => {
  const [needed, stray] = ['a'.repeat(64), 'b'.repeat(64)];
  const sealed = Buffer.alloc(300_000, 'chunk');
  for (const id of [needed, stray]) await archive.addChunk(ID, id, Readable.from([sealed]));
  expect((await archive.chunks(ID)).sort()).toEqual([needed, stray]);
  await archive.sweep(ID);
  expect(await archive.chunks(ID)).toEqual([]);

  await archive.addChunk(ID, needed, Readable.from([sealed]));
  await archive.addChunkList(ID, backupName('upgrade', backup(4).takenAt), {
    chunks: [needed],
    addedBytes: 7,
  });
  await archive.addBackup(ID, Readable.from([sealed]), backup(4));
  await archive.sweep(ID);
  expect((await archive.backups(ID)).at(-1)?.volumeBytes).toBe(7);
  expect((await archive.readChunk(ID, needed)).equals(sealed)).toBe(true);
  await expect(archive.readChunk(ID, stray)).rejects.toThrow('is missing');
  await expect(archive.readChunk('b'.repeat(20), needed)).rejects.toThrow('is missing');
});

it('carries the limit on the bytes of chunks, or that there is none', async () => {
  const count = async (day: number, volumeBytes?: number) => {
    const { takenAt, keep } = backup(day);
    await archive.addBackup(ID, Readable.from(['x']), {
      reason: 'upgrade',
      takenAt,
      keep: { ...keep, volumeBytes, windowMs: 1 },
    });
    return (await archive.backups(ID)).length;
  };
  expect([await count(5), await count(6, 1)]).toEqual([4, 4]);
});

it('refuses a backup whose chunk list was swept', async () => {
  await archive.addChunkList(ID, backupName('upgrade', backup(7).takenAt), { chunks: [], addedBytes: 0 });
  await archive.sweep(ID);
  await expect(
    archive.addBackup(ID, Readable.from(['x']), { ...backup(7), hasChunks: true }),
  ).rejects.toThrow('was removed from the archive');
});

it('makes room by removing all but the backups that always stay', async () => {
  await archive.makeRoom(ID, 86_400_000);
  expect((await archive.backups(ID)).map(({ takenAt }) => new Date(takenAt).getUTCDate())).toEqual([5, 6]);
});

it("takes no path for a chunk's id or a list's name", async () => {
  const calls = [
    archive.addChunk(ID, '../../x', Readable.from(['x'])),
    archive.readChunk(ID, '../../x'),
    archive.addChunkList(ID, '../x', { chunks: [], addedBytes: 0 }),
  ];
  expect(await Promise.allSettled(calls)).toMatchObject(Array(3).fill({ reason: { code: 'invalid' } }));
});

it("tells its disk's space", async () => {
  const { blocks, bsize } = fs.statfsSync(folder);
  expect(await archive.space()).toEqual({ total: blocks * bsize, room: expect.any(Number) });
});

it('keeps the newest audit events in bounded room', async () => {
  for (let batch = 0; batch < 9; batch++)
    await archive.appendAudit(ID, events({ filler: 'x'.repeat(6 * 2 ** 20) }, { batch }));
  expect(fs.readdirSync(join(data, 'audit', ID))).toHaveLength(3);
  expect((await archive.auditLog(ID, 1)).map((line) => JSON.parse(line))).toEqual([
    { kind: 'Event', apiVersion: 'audit.k8s.io/v1', batch: 8 },
  ]);
});

it('serves no other service, and no path that is not a cluster', async () => {
  await expect(new RemoteArchive(url, await tlsOf('scaler')).backups(ID)).rejects.toMatchObject({
    code: 'forbidden',
  });
  await expect(archive.erase('%2e%2e')).rejects.toMatchObject({ code: 'not-found' });
});

it('erases all of a cluster', async () => {
  await archive.erase(ID);
  expect(fs.readdirSync(data, { recursive: true }).sort()).toEqual(['audit', 'backups', 'kept-logs']);
});
