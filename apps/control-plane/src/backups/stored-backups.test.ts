import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DiskArchive, withinReserve } from '@ebbtide/archive';
import { generateKey } from '@ebbtide/backup';
import { Clock } from '@ebbtide/clock';
import { ANNOTATIONS } from '@ebbtide/sdk';
import { afterEach, expect, it, jest } from '@jest/globals';
import { StoredBackups } from './stored-backups';

const ID = 'a'.repeat(20);
const key = await generateKey();
let folder: string;
afterEach(() => fs.rmSync(folder, { recursive: true }));

function setUp() {
  folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-stored-'));
  const archive = new DiskArchive(new Clock(), folder, folder, 0);
  const added = jest.spyOn(archive, 'addChunk');
  const cluster: any = { metadata: {}, spec: { id: ID }, status: {} };
  const secret = {
    metadata: { annotations: { [ANNOTATIONS.format]: '1' } },
    data: { key: Buffer.from(key).toString('base64') },
  };
  let contents = '';
  async function* blocks() {
    for (const [index, letter] of [...contents].entries()) {
      if (letter === '!') throw new Error('The server is gone.');
      yield { index, data: Buffer.from(letter) };
    }
  }
  const snapshot = {
    head: () => [],
    volumes: [{ volume: { spec: { handle: 'pvc-1' } }, image: { blocks } }],
    [Symbol.asyncDispose]: async () => undefined,
  };
  const backups = new StoredBackups(
    { backupKeep: 5, storeLimit: 2 ** 20 } as never,
    { namespace: 'n', cluster: () => cluster, api: { get: async () => secret } } as never,
    { of: async () => snapshot } as never,
    archive,
    { quotasOf: () => ({}) } as never,
    new Clock(),
  );
  /** Each letter is a block, and at `!` the reading fails. */
  const take = (letters: string) => ((contents = letters), backups.take(cluster, 'scheduled'));
  const read = async (name: string) =>
    (await Array.fromAsync(backups.entries(ID, name), ({ value }) => value)).join('');
  return { archive, added, take, read };
}

it('adds only the chunks that changed, and each backup returns its own blocks', async () => {
  const { added, take, read } = setUp();
  const first = await take('abca');
  expect(added).toHaveBeenCalledTimes(3);
  const second = await take('abxa');
  expect(added).toHaveBeenCalledTimes(4);
  expect([await read(first), await read(second)]).toEqual(['abca', 'abxa']);
});

it('leaves no chunk of a backup that failed', async () => {
  const { archive, take, read } = setUp();
  const good = await take('ab');
  await expect(take('axy!')).rejects.toThrow('The server is gone.');
  expect([(await archive.chunks(ID)).length, await read(good)]).toEqual([2, 'ab']);
});

it('stores no backup whose chunks another replica swept', async () => {
  const { archive, take } = setUp();
  const addChunkList = archive.addChunkList.bind(archive);
  jest
    .spyOn(archive, 'addChunkList')
    .mockImplementation((...args) => addChunkList(...args).then(() => archive.sweep(ID)));
  await expect(take('ab')).rejects.toThrow('was removed from the archive');
  expect(await archive.backups(ID)).toEqual([]);
});

it('prunes to the backups that always stay when the disk has no room, and after no other failure', async () => {
  const { archive, added, take, read } = setUp();
  const kept = async () => Promise.all((await archive.backups(ID)).map(({ name }) => read(name)));
  for (const letter of 'abcde') await take(letter);
  await expect(take('!')).rejects.toThrow('The server is gone.');
  expect(await archive.backups(ID)).toHaveLength(5);
  added.mockImplementationOnce(async (_cluster, _id, sealed) => {
    await Array.fromAsync(withinReserve(sealed, folder, Number.MAX_SAFE_INTEGER));
  });
  await expect(take('f')).rejects.toThrow('no room');
  await take('f');
  expect(await kept()).toEqual([...'abef']);
});
