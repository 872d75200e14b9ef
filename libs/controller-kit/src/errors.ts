export interface Status {
  code?: number;
  message?: string;
  details?: { name?: string };
}

export class KubeError extends Error {
  override readonly name = 'KubeError';
  readonly status: number;
  /** True if the server said that the named object does not exist. False for the 404 of a kind that it does not serve. */
  readonly absent: boolean;

  /** The status is 503 if the server did not respond. */
  constructor(what: string, { code = 503, message, details }: Status) {
    super(`${what}: ${message ?? code}`);
    this.status = code;
    this.absent = code === 404 && details?.name !== undefined;
  }
}

/** API Priority and Fairness, or a watch cache that is not ready, rejected the request without processing it. */
export class ThrottledError extends KubeError {
  constructor(
    what: string,
    readonly retryAfterMs: number,
    message = 'the API server has too many requests',
  ) {
    super(what, { code: 429, message });
  }
}

export function isConflict(error: unknown): boolean {
  return error instanceof KubeError && error.status === 409;
}

/** Whether a watch's resource version, or a list's continue token, is older than the history that the server keeps. */
export function isExpired(error: unknown): boolean {
  return error instanceof KubeError && error.status === 410;
}

/**
 * etcd rejects the writes in flight whenever one of its users changes, which happens each time a cluster is created or
 * deleted. Such a write was not applied, so it is safe to retry.
 */
export function isRefusedByUserChange(answer: string): boolean {
  return /revision (in header|of auth store) is old/.test(answer);
}

/** For `catch`: turns "this object does not exist" into undefined, and rethrows any other error. */
export function ifAbsent(error: unknown): undefined {
  if (error instanceof KubeError && error.absent) return undefined;
  throw error;
}

/** For `catch`: turns a conflict, such as a name that is taken, into undefined, and rethrows any other error. */
export function ifConflict(error: unknown): undefined {
  if (!isConflict(error)) throw error;
}
