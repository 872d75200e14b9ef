import { describe, expect, it } from '@jest/globals';
import { candidatesFor } from './candidates';

const settings = { bidders: ['a', 'b'], deniedBidders: [] };
const ended = (phase: string, bidder: string, at: number): any => ({
  status: { phase, bidder, endedAt: new Date(at).toISOString() },
});

describe('whom to ask', () => {
  it.each(['Failed', 'Lost'])(
    'leaves a bidder out for two minutes after a claim of its ended %s',
    (phase) => {
      const claims = [ended(phase, 'a', 1_000), ended('Released', 'b', 1_000)];
      expect(candidatesFor(settings, {}, claims, 120_999)).toEqual({ ask: ['b'] });
      expect(candidatesFor(settings, {}, claims, 121_000)).toEqual({ ask: ['a', 'b'] });
    },
  );

  it('waits for the first exclusion to end when all are left out', () => {
    const claims = [ended('Lost', 'a', 9_000), ended('Lost', 'b', 1_000), ended('Failed', 'b', 5_000)];
    expect(candidatesFor(settings, {}, claims, 10_000)).toMatchObject({ waitUntil: 125_000 });
  });

  it('never asks a denied bidder, even if no other is left', () => {
    const denying = { ...settings, deniedBidders: ['a'] };
    expect(candidatesFor(denying, {}, [], 0)).toEqual({ ask: ['b'] });
    expect(candidatesFor(denying, {}, [ended('Lost', 'b', 0)], 1)).toMatchObject({ waitUntil: 120_000 });
    expect(candidatesFor(denying, { refusals: [{ bidder: 'b', reason: 'full' }] }, [], 0)).toHaveProperty(
      'nobody',
    );
  });
});
