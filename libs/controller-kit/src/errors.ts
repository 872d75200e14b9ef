export interface Status {
  code?: number;
  message?: string;
  details?: { name?: string };
}

export class KubeError extends Error {
  override readonly name = 'KubeError';
  readonly status: number;
  /** The server said that this very object does not exist. A 404 for an unserved kind says no such thing. */
  readonly absent: boolean;

  /** A server that did not answer has status 503. */
  constructor(what: string, { code = 503, message, details }: Status) {
    super(`${what}: ${message ?? code}`);
    this.status = code;
    this.absent = code === 404 && details?.name !== undefined;
  }
}

/** The server's flow control turned the call away unread. */
export class Overloaded extends KubeError {
  constructor(
    what: string,
    readonly retryAfterMs: number,
  ) {
    super(what, { code: 429, message: 'the API server has too many requests' });
  }
}

export function isConflict(error: unknown): boolean {
  return error instanceof KubeError && error.status === 409;
}

/**
 * etcd refuses the writes that are under way when any of its users changes, which here is whenever a
 * cluster is created or deleted. Such a write was not applied, so it is safe to send again.
 */
export function isRefusedByUserChange(answer: string): boolean {
  return /revision (in header|of auth store) is old/.test(answer);
}

/** For `catch`: turns "this object does not exist" into undefined, and throws all else. */
export function ifAbsent(error: unknown): undefined {
  if (error instanceof KubeError && error.absent) return undefined;
  throw error;
}
