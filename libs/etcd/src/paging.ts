/** The first page is small, since a value can have 1.5 MiB and its size is not known before it is read. */
export const FIRST_PAGE_KEYS = 4;

const PAGE_BYTES = 2 ** 20;
const GROWTH = 8;
/** Large values can follow small ones, so a page has at most this many keys, unless the range has very many. */
const USUAL_MAX_KEYS = 32;
/** Bounds the number of pages, since etcd counts the remaining keys of the range for each page. */
const USUAL_MAX_PAGES = 64;

/** The limit for the next page, chosen so that each of etcd's responses is about a megabyte. */
export function nextPageKeys(last: { keys: number; bytes: number }, keysInRange: number): number {
  const fitting = (last.keys * PAGE_BYTES) / last.bytes;
  const most = Math.max(USUAL_MAX_KEYS, keysInRange / USUAL_MAX_PAGES);
  return Math.max(1, Math.floor(Math.min(fitting, most, last.keys * GROWTH)));
}

/** The least key that is greater than this one. */
export function keyAfter(key: Uint8Array): Buffer {
  return Buffer.concat([key, Buffer.of(0)]);
}
