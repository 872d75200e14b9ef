import { zoneOf } from '@ebbtide/sdk';
import { describe, expect, it } from '@jest/globals';
import { candidatesFor } from './candidates';
import { exclusionsOf } from './exclusions';

const ended = (phase: string, bidder: string, at: number, more = {}): any => ({
  metadata: { name: 'n' },
  spec: { shape: { name: 'small' } },
  status: { phase, bidder, endedAt: new Date(at).toISOString(), ...more },
});
const candidates = (claims: any[], now: number, wanted = {}) =>
  candidatesFor(['a', 'b'], { shape: 'small', passedOver: [], ...wanted }, exclusionsOf(claims, now), now);

describe('whom to ask', () => {
  it.each(['Failed', 'Lost'])(
    'leaves a bidder out for two minutes after a NodeClaim of its ended %s',
    (phase) => {
      const claims = [ended(phase, 'a', 1_000), ended('Released', 'b', 1_000)];
      expect(candidates(claims, 120_999)).toEqual({ ask: ['b'] });
      expect(candidates(claims, 121_000)).toEqual({ ask: ['a', 'b'] });
    },
  );

  it('waits for the first exclusion to end when all are left out', () => {
    const claims = [ended('Lost', 'a', 9_000), ended('Lost', 'b', 1_000), ended('Failed', 'b', 5_000)];
    expect(candidates(claims, 10_000)).toMatchObject({ waitUntil: 125_000 });
  });

  it('asks a bidder that under-delivered for other shapes only, for a day', () => {
    const claims = [ended('Failed', 'a', 0, { undersized: true })];
    expect(candidates(claims, 86_399_999)).toEqual({ ask: ['b'] });
    expect(candidates(claims, 120_000, { shape: 'large' })).toEqual({ ask: ['a', 'b'] });
    expect(candidates(claims, 86_400_000)).toEqual({ ask: ['a', 'b'] });
  });

  it('never asks a bidder again whose guest had another architecture', () => {
    const claims = [ended('Failed', 'a', 0, { unsupportedArchitecture: 'arm64' })];
    expect(candidates(claims, 1e12, { shape: 'large' })).toEqual({ ask: ['b'] });
  });

  it("asks only the bidder of a NodeClaim's zone", () => {
    expect(candidates([], 0, { zone: zoneOf('b') })).toEqual({ ask: ['b'] });
    expect(candidates([], 0, { zone: 'mars' })).toEqual({ nobody: 'No trusted bidder is in zone mars.' });
  });

  it('gives up when the rest have refused the accept or owe a release', () => {
    const passedOver = [{ bidder: 'b', kind: 'refused' }];
    expect(candidates([ended('Released', 'a', 0, { releaseOverdue: true })], 1e12, { passedOver })).toEqual({
      nobody: expect.stringContaining('has not confirmed the release of n'),
    });
  });
});
