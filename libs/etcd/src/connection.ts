import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '@ebbtide/concurrency';

export interface EtcdAccess {
  endpoint: string;
  ca: string;
  /** A client certificate with no common name, since etcd's JSON gateway refuses one that has it. */
  cert: string;
  key: string;
  /** The password of the user `root`. */
  password: string;
}

const TIMEOUT_MS = 15_000;
/** A token expires when it is idle or etcd restarts, and any change to users or roles fails the calls in progress. */
const STALE_SESSION = /invalid auth token|revision (in header|of auth store) is old/;
/** Creating one cluster's user takes five changes, each of which can fail a concurrent call. */
const SESSION_ATTEMPTS = 30;

/** Calls to an etcd's JSON gateway. */
export class EtcdConnection {
  private token?: string;

  constructor(readonly access: EtcdAccess) {}

  /** Authenticates as `root`, and returns a new token. */
  async signIn(): Promise<string | undefined> {
    const body = { name: 'root', password: this.access.password };
    return (await this.post<{ token: string }>('auth/authenticate', body))?.token;
  }

  /** Makes a call as `root`, and retries it if the token is stale, so it must be idempotent. Calls can run concurrently. */
  async call<T = object>(path: string, body: object): Promise<T> {
    for (let attempt = 1; ; attempt++) {
      const token = this.token ?? (await this.signIn());
      this.token = token;
      const answer = await this.post<T>(
        path,
        body,
        token,
        attempt < SESSION_ATTEMPTS ? STALE_SESSION : undefined,
      );
      if (answer) return answer;
      this.token = undefined;
      await sleep(backoffMs(attempt, 5, 200));
    }
  }

  /** Resolves to undefined if etcd answers with the `harmless` error. */
  async post<T = object>(
    path: string,
    body: object,
    token?: string,
    harmless?: RegExp,
  ): Promise<T | undefined> {
    const { endpoint } = this.access;
    const response = await this.open(path, body, token, AbortSignal.timeout(TIMEOUT_MS));
    const answer = (await json(response).catch(() => undefined)) as (T & { message?: string }) | undefined;
    if (response.statusCode === 200 && answer) return answer;
    if (harmless?.test(answer?.message ?? '')) return undefined;
    throw new Error(`etcd at ${endpoint} refused ${path}: ${answer?.message ?? response.statusCode ?? 0}`);
  }

  /** Returns the response as a stream, whatever its status code. */
  open(
    path: string,
    body: object,
    token: string | undefined,
    signal: AbortSignal,
    more: Record<string, string> = {},
  ): Promise<IncomingMessage> {
    const { endpoint, ca, cert, key } = this.access;
    const headers = { ...more, ...(token && { authorization: token }) };
    return new Promise((resolve, reject) => {
      request(new URL(`/v3/${path}`, endpoint), { method: 'POST', headers, ca, cert, key, signal }, resolve)
        .on('error', (cause) =>
          reject(new Error(`Can't reach etcd at ${endpoint}: ${cause.message}`, { cause })),
        )
        .end(JSON.stringify(body));
    });
  }
}

export function base64(data: string | Uint8Array): string {
  return Buffer.from(data).toString('base64');
}

/** The keys from `<prefix>/` up to `<prefix>0`, since `0` is the character after the slash. */
export function range(prefix: string): { key: string; range_end: string } {
  return { key: base64(`${prefix}/`), range_end: base64(`${prefix}0`) };
}
