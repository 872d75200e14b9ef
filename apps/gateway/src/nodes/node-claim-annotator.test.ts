import { Clock } from '@ebbtide/clock';
import type { Hosting } from '@ebbtide/hosting';
import type { NodeClaim } from '@ebbtide/sdk';
import { afterEach, expect, it, jest } from '@jest/globals';
import { NodeClaimAnnotator } from './node-claim-annotator';

const claimOf = (uid: string) => ({ metadata: { name: uid, uid }, spec: {}, status: {} }) as NodeClaim;

afterEach(() => void jest.useRealTimers());

it('writes to each NodeClaim at most once a second, and returns when to retry', async () => {
  jest.useFakeTimers({ now: 50_000 });
  const patches: unknown[] = [];
  const hosting = {
    api: { patch: async (_kind: unknown, _ref: unknown, patch: unknown) => void patches.push(patch) },
    clock: new Clock(),
    nodeClaims: { onChange: () => undefined },
  };
  const notes = new NodeClaimAnnotator(hosting as unknown as Hosting, 'note');

  expect(await notes.write(claimOf('a'), 'first')).toBeUndefined();
  jest.advanceTimersByTime(999);
  expect(await notes.write(claimOf('a'), 'too soon')).toEqual({ at: 51_000 });
  await notes.write(claimOf('b'), 'other');
  jest.advanceTimersByTime(1);
  await notes.write(claimOf('a'), 'second');

  expect(patches).toEqual([
    { metadata: { uid: 'a', annotations: { note: 'first' } } },
    { metadata: { uid: 'b', annotations: { note: 'other' } } },
    { metadata: { uid: 'a', annotations: { note: 'second' } } },
  ]);
});
