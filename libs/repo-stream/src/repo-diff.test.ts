import { Secp256k1Keypair } from '@atproto/crypto';
import { BlockMap, blocksToCarFile, MemoryBlockstore, Repo, WriteOpAction } from '@atproto/repo';
import { describe, expect, it } from '@jest/globals';
import { readRepoDiff, revAt } from './repo-diff';

const [wanted, other] = ['com.example.rfp', 'com.example.post'];
const key = await Secp256k1Keypair.create();
const create = (collection: string, rkey: string, fields = {}): any => ({
  action: WriteOpAction.Create,
  collection,
  rkey,
  record: { $type: collection, rkey, ...fields },
});
const earlier = Array.from({ length: 300 }, (_, index) => create(wanted, `rfp-${index}`));
const repo = await Repo.create(new MemoryBlockstore(), 'did:plc:a', key, earlier);
const large = create(other, 'large', { list: Array(30_000).fill(0) });
const commit = await repo.formatCommit(
  [create(wanted, 'rfp-150a'), create(wanted, 'rfp-150b'), create(other, 'a'), large],
  key,
);
const car = await blocksToCarFile(commit.cid, commit.newBlocks);

describe('readRepoDiff', () => {
  it('finds the new records of the wanted collections, and not their neighbours in the tree', () => {
    const { rev, records } = readRepoDiff(car, [wanted]);
    expect(rev).toBe(commit.rev);
    expect(records.map(({ collection, rkey, read }) => [collection, rkey, read()]).sort()).toEqual(
      ['rfp-150a', 'rfp-150b'].map((rkey) => [wanted, rkey, { $type: wanted, rkey }]),
    );
  });

  it('has no revision if nothing changed', async () => {
    expect(readRepoDiff(await blocksToCarFile(repo.cid, new BlockMap()), [wanted])).toEqual({
      rev: undefined,
      records: [],
    });
  });

  it('refuses a diff that is cut off, or that has a record without its key', async () => {
    expect(() => readRepoDiff(car.subarray(0, 20), [wanted])).toThrow();
    expect(() => readRepoDiff(car.subarray(0, -5), [wanted])).toThrow();
    const blocks = new BlockMap();
    await blocks.add({ $type: wanted });
    const keyless = await blocksToCarFile(repo.cid, blocks);
    expect(() => readRepoDiff(keyless, [wanted])).toThrow('has no key');
  });
});

it('revAt sorts among real revisions by time', () => {
  const revs = [revAt(0), revAt(Date.now() - 600_000), commit.rev, revAt(Date.now() + 1_000)];
  expect(revs.toSorted()).toEqual(revs);
  expect(revs[0]).toBe('2222222222222');
});
