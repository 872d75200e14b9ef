/** etcd keeps every version of an object for up to this long. */
export const HISTORY_MS = 600_000;
