export const HTTP_STATUS_OF = {
  invalid: 400,
  unauthorized: 401,
  forbidden: 403,
  'not-found': 404,
  conflict: 409,
  'too-large': 413,
  'too-many': 429,
  internal: 500,
  unavailable: 503,
} as const;

export type ErrorCode = keyof typeof HTTP_STATUS_OF;

/** The JSON form of an error, over HTTP (under the key `error`) and over NATS (under `err`). */
export interface ErrorBody {
  code: ErrorCode;
  message: string;
}

/** An error whose message is meant for the caller. */
export class EbbtideError extends Error {
  override readonly name = 'EbbtideError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  toJSON(): ErrorBody {
    return { code: this.code, message: this.message };
  }

  /** Reads an error that a peer sent. `fallback` describes an answer that is not one of ours. */
  static from(body: unknown, fallback: ErrorBody): EbbtideError {
    const { code, message } = (body ?? {}) as Partial<ErrorBody>;
    return typeof code === 'string' && Object.hasOwn(HTTP_STATUS_OF, code) && typeof message === 'string'
      ? new EbbtideError(code, message)
      : new EbbtideError(fallback.code, fallback.message);
  }
}

export function messageOf(error: unknown): string {
  const { message, code } = (error ?? {}) as { message?: string; code?: string };
  // A refused connection to a name with several addresses has a code and an empty message.
  return message || code || String(error);
}
