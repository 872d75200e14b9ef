import { isDeepStrictEqual } from 'node:util';

/** Whether a write would store what is stored already. An undefined field is an absent one. */
export function isUnchanged<T extends object>(stored: T | undefined, next: T): boolean {
  const asStored = (value: T): unknown => JSON.parse(JSON.stringify(value));
  return stored !== undefined && isDeepStrictEqual(asStored(stored), asStored(next));
}
