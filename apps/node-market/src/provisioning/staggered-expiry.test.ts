import { expect, it } from '@jest/globals';
import * as fc from 'fast-check';
import { staggeredExpiry } from './staggered-expiry';

const DAY = 86_400_000;

it('keeps the expiries of any run of NodeClaims apart, and each within the second half of its lifetime', () => {
  fc.assert(
    fc.property(fc.array(fc.nat(1_200_000), { maxLength: 120, size: 'max' }), (pauses) => {
      const claims: any[] = [];
      let now = 0;
      for (const pause of pauses) {
        const expiresAt = staggeredExpiry(claims, DAY, (now += pause));
        const at = Date.parse(expiresAt);
        expect(at - now).toBeGreaterThanOrEqual(claims.length === 0 ? DAY : DAY / 2);
        expect(at - now).toBeLessThanOrEqual(DAY);
        const nearest = Math.min(...claims.map(({ spec }) => Math.abs(Date.parse(spec.expiresAt) - at)));
        expect(nearest).toBeGreaterThanOrEqual(claims.length <= 36 ? 600_000 : 180_000);
        claims.push({ spec: { expiresAt }, status: { phase: 'Running' } });
      }
    }),
    { seed: 1, numRuns: 30 },
  );
});
