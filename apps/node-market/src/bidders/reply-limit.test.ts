import { expect, it } from '@jest/globals';
import { truncateToFitReply } from '@ebbtide/service';
import { evaluateTrust } from './trust';

const longDid = (name: string | number) => `did:web:${String(name).padStart(253, 'a')}`;
const bytesOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value));

function known(judgeCount: number) {
  const trustRoots = Array.from({ length: judgeCount }, (_, index) => longDid(`judge${index}`));
  const verdictsOf = (judge: number) =>
    new Map(Array.from({ length: 500 }, (_, index) => [longDid(`${judge}-${index}`), false]));
  return evaluateTrust(
    { bidders: ['did:web:listed.example'], deniedBidders: [] },
    {
      trustRoots,
      vouches: new Map(trustRoots.map((judge, index) => [judge, verdictsOf(index)])),
      listed: Array.from({ length: 1_000 }, (_, index) => longDid(index)),
      principals: new Map(),
    },
  );
}

it("keeps a full list of one trust root's verdicts and of the relays' bidders", () => {
  expect(truncateToFitReply(known(1))).toHaveLength(1_501);
});

it("cuts a list that no message could carry, and keeps the operator's bidders", () => {
  const all = known(4);
  const kept = truncateToFitReply(all);
  expect(bytesOf(all)).toBeGreaterThan(2 ** 20);
  expect(bytesOf(kept)).toBeLessThan(2 ** 20);
  expect(kept).toEqual(all.slice(0, kept.length));
  expect(kept[0]?.did).toBe('did:web:listed.example');
});
