import { isDeepStrictEqual } from 'node:util';

/** Whether writing `next` would change nothing. A field that is undefined counts as absent. */
export function isUnchanged<T extends object>(stored: T | undefined, next: T): boolean {
  const asStored = (value: T): unknown => JSON.parse(JSON.stringify(value));
  return stored !== undefined && isDeepStrictEqual(asStored(stored), asStored(next));
}
