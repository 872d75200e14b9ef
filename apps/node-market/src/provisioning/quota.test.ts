import { expect, it } from '@jest/globals';
import { whyOverQuota } from './quota';

const shape: any = { name: 'small', pricePerHour: 0.1 };
const claim = (name: string, replaces?: string[]): any => ({ metadata: { name }, spec: { shape, replaces } });
const two = [claim('a'), claim('b')];

it.each([
  [{}, undefined],
  [{ nodes: 3, pricePerHour: 0.3 }, undefined],
  [{ nodes: 2 }, 'quota for nodes is 2'],
  [{ pricePerHour: 0.29 }, 'quota for price per hour is 0.29, and a small node would bring it to 0.3.'],
])('checks a third node under %j', (quotas, refusal) => {
  expect(whyOverQuota(quotas, two, { shape })).toEqual(refusal && expect.stringContaining(refusal));
});

it('lets an account at its quota replace a node, and rent no other meanwhile', () => {
  expect(whyOverQuota({ nodes: 2 }, two, { shape, replaces: ['a'] })).toBeUndefined();
  expect(whyOverQuota({ nodes: 2 }, [...two, claim('c', ['a'])], { shape })).toContain('quota for nodes');
  // No further replacement is started either, or abandoned moves would add up.
  const overshot = [...two, claim('c', ['a', 'b'])];
  expect(whyOverQuota({ nodes: 2 }, overshot, { shape, replaces: ['a', 'b'] })).toContain('quota for nodes');
});
