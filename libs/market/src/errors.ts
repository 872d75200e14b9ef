import type { JsonAnswer } from '@ebbtide/guarded-http';
import type * as z from 'zod';

/** An error in atproto's HTTP RPC format (XRPC), either received from a peer or to be sent to one. */
export class XrpcError extends Error {
  override readonly name: string = 'XrpcError';

  constructor(
    readonly status: number,
    readonly error: string,
    message: string,
  ) {
    super(message);
  }

  /** Whether a retry would get the same answer. */
  get final(): boolean {
    return this.status >= 400 && this.status < 500 && ![408, 425, 429].includes(this.status);
  }

  toJSON(): { error: string; message: string } {
    return { error: this.error, message: this.message };
  }
}

/** A record or body that was read and is invalid. Unlike a failed read, a retry will not help. */
export class Invalid extends XrpcError {
  override readonly name = 'Invalid';

  constructor(message: string) {
    super(400, 'InvalidRequest', message);
  }
}

export function rateLimited(server: string, until: number): XrpcError {
  const message = `${server} asked us to wait until ${new Date(until).toISOString()}.`;
  return new XrpcError(429, 'RateLimitExceeded', message);
}

/** The body of a successful answer. */
export function bodyOf({ status, body }: JsonAnswer, what: string): unknown {
  if (status >= 200 && status < 300) return body;
  const { error, message } = (body ?? {}) as Record<string, unknown>;
  const name = typeof error === 'string' ? error.slice(0, 64) : `HTTP ${status}`;
  throw new XrpcError(
    status,
    name,
    `${what}: ${name}${typeof message === 'string' ? `: ${message.slice(0, 256)}` : ''}`,
  );
}

export function parseAs<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const faults = result.error.issues
    .slice(0, 5)
    .map(({ path, message }) => [path.join('.'), message].filter(Boolean).join(': '));
  throw new Invalid(`${what} is malformed. ${faults.join('; ')}`);
}
