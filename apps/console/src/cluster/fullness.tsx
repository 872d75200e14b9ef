import type { ReactNode } from 'react';
import { bytes } from '../format';

const NEARLY_FULL = 0.9;

/** How much of a size in bytes is used, in words and as a bar. */
export function Fullness({ used, of }: { used: number; of: number }): ReactNode {
  const isNearlyFull = used > 0 && used >= of * NEARLY_FULL;
  return (
    <label className={isNearlyFull ? 'fullness bad' : 'fullness'}>
      <span>
        {bytes(used)} of {bytes(of)}
        {isNearlyFull && ', nearly full'}
      </span>
      <meter value={used} max={of} />
    </label>
  );
}
