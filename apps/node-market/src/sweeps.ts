import pLimit from 'p-limit';

const AT_ONCE = 32;

/**
 * For a pass that every cluster may need at the same moment, as after a start. It must call only the hosting
 * API server, or one cluster's trouble would hold back the others.
 */
export function fewAtOnce<T>(pass: (key: string) => Promise<T>): (key: string) => Promise<T> {
  const limit = pLimit(AT_ONCE);
  return (key) => limit(pass, key);
}
