import { describe, expect, it } from '@jest/globals';
import { provisionBackoff } from './backoff';

const provisionNotBefore = (claims: any[]) => provisionBackoff(claims)?.notBefore ?? 0;

const at = (seconds: number) => new Date(seconds * 1_000).toISOString();

function claim(phase: string, made: number, { ready, ended }: { ready?: number; ended?: number }): any {
  const steps = ready ? [{ step: 'ready', at: at(ready) }] : [];
  return { metadata: { creationTimestamp: at(made) }, status: { phase, steps, endedAt: ended && at(ended) } };
}
const failed = (made: number) => claim('Failed', made, { ended: 100 });

describe('provisionBackoff', () => {
  it.each<[string, any[], number]>([
    ['does not wait without failures', [claim('Released', 1, { ended: 100 })], 0],
    ['waits after a declined claim', [claim('Declined', 1, { ended: 100 })], 102],
    ['doubles with each round', [1, 2, 3].map(failed), 108],
    ['counts claims made together once', [1, 1, 1].map(failed), 102],
    ['stops at five minutes', Array.from({ length: 40 }, (_, i) => failed(i)), 400],
    ['is reset by a node that became Ready since', [failed(1), claim('Running', 2, { ready: 101 })], 0],
    ['is not reset by a claim in flight', [failed(1), claim('Pending', 101, {})], 102],
    [
      'counts a guest that died soon after joining',
      [failed(1), claim('Lost', 101, { ready: 110, ended: 120 })],
      124,
    ],
    ['does not count a guest that served for long', [claim('Lost', 1, { ready: 10, ended: 610 })], 0],
  ])('%s', (_, claims, seconds) => {
    expect(provisionNotBefore(claims)).toBe(seconds * 1_000);
  });
});
