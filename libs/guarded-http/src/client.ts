import * as http from 'node:http';
import * as https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { capped, checkFence } from '@ebbtide/concurrency';
import { checkLiteralAddress, guardedLookup } from './connection-guard';

export interface JsonRequest {
  token?: string;
  /** Makes the request a POST. */
  body?: object;
}

export interface JsonAnswer {
  status: number;
  /** Undefined if the answer is not JSON. */
  body: unknown;
  /** With status 429: when the server will take calls again, in milliseconds since the epoch. */
  retryAt?: number;
}

export interface Limits {
  /** For the whole request and response, so that a server can't hold a call open by answering slowly. */
  timeoutMs: number;
  maxBytes: number;
}

interface Outgoing {
  method: string;
  headers: Record<string, string>;
  body?: string | Uint8Array;
}

interface Answer {
  status: number;
  headers: http.IncomingHttpHeaders;
  body: Buffer<ArrayBuffer>;
}

const MAX_REDIRECTS = 3;
const REDIRECTS = [301, 302, 303, 307, 308];
const BODILESS = [204, 205, 304];

/**
 * An HTTP client for untrusted URLs. It prevents server-side request forgery by checking each address that it connects
 * to, and it limits each response's duration and size.
 */
export class GuardedHttp {
  private readonly agents: Record<string, http.Agent | undefined>;

  constructor(
    readonly allowedRanges: readonly string[],
    private readonly limits: Limits = { timeoutMs: 10_000, maxBytes: 2 * 2 ** 20 },
  ) {
    // Below the five seconds after which many servers close an idle connection.
    const options = { keepAlive: true, timeout: 4_000, lookup: guardedLookup(allowedRanges) };
    this.agents = { 'http:': new http.Agent(options), 'https:': new https.Agent(options) };
  }

  /** Follows no redirect. */
  async json(target: string | URL, { token, body }: JsonRequest = {}): Promise<JsonAnswer> {
    const headers = {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body && { 'content-type': 'application/json' }),
    };
    const outgoing = { method: body ? 'POST' : 'GET', headers, body: body && JSON.stringify(body) };
    const answer = await this.exchange(new URL(target), outgoing, AbortSignal.timeout(this.limits.timeoutMs));
    return jsonAnswer(answer.status, answer.headers, answer.body.toString());
  }

  /**
   * A `fetch` for libraries. It follows redirects only for a GET that allows them, and drops the request's headers when
   * it does.
   */
  readonly fetch = async (input: string | URL | Request, init?: RequestInit): Promise<Response> => {
    const request = new Request(input, init);
    const signal = AbortSignal.any([request.signal, AbortSignal.timeout(this.limits.timeoutMs)]);
    const { method, redirect } = request;
    const body = request.body ? await request.bytes() : undefined;
    let url = new URL(request.url);
    let answer = await this.exchange(
      url,
      { method, headers: Object.fromEntries(request.headers), body },
      signal,
    );
    for (let hops = 1; REDIRECTS.includes(answer.status) && redirect !== 'manual'; hops++) {
      const next = URL.parse(answer.headers.location ?? '', url.href);
      const isWeaker = url.protocol === 'https:' && next?.protocol !== 'https:';
      if (!next || isWeaker || redirect === 'error' || method !== 'GET' || hops > MAX_REDIRECTS)
        throw new Error(`Calling ${url.origin} failed: its redirect is not followed`);
      answer = await this.exchange((url = next), { method, headers: {} }, signal);
    }
    const { status } = answer;
    if (status < 200 || status > 599)
      throw new Error(`Calling ${url.origin} failed: its status is ${status}`);
    const headers = Object.entries(answer.headers).map(([name, value]): [string, string] => [
      name,
      String(value),
    ]);
    const response = new Response(BODILESS.includes(status) ? null : answer.body, { status, headers });
    return Object.defineProperty(response, 'url', { value: url.href });
  };

  private async exchange(url: URL, outgoing: Outgoing, signal: AbortSignal): Promise<Answer> {
    if (outgoing.method !== 'GET') checkFence();
    try {
      const response = await this.send(url, outgoing, signal);
      const body = await buffer(capped(response, this.limits.maxBytes, 'the answer'));
      // A response without a length ends when its connection closes, so one that timed out would otherwise look
      // complete.
      signal.throwIfAborted();
      return { status: response.statusCode ?? 500, headers: response.headers, body };
    } catch (cause) {
      const { message, code } = cause as NodeJS.ErrnoException;
      const why = signal.aborted ? `no whole answer came in ${this.limits.timeoutMs} ms` : message || code;
      throw new Error(`Calling ${url.protocol}//${url.host} failed: ${why ?? 'no cause was given'}`, {
        cause,
      });
    }
  }

  private send(
    url: URL,
    { method, headers, body }: Outgoing,
    signal: AbortSignal,
  ): Promise<http.IncomingMessage> {
    const agent = this.agents[url.protocol];
    if (!agent) throw new Error('only http and https are allowed');
    checkLiteralAddress(url, this.allowedRanges);
    return new Promise((resolve, reject) => {
      (url.protocol === 'https:' ? https : http)
        .request(url, { method, headers, agent, signal }, resolve)
        .on('error', reject)
        // After a 101 Switching Protocols, Node emits neither a response nor an error, and the signal no longer
        // applies.
        .on('close', () => reject(new Error('the connection closed without an answer')))
        .end(body);
    });
  }
}

export function jsonAnswer(status: number, headers: http.IncomingHttpHeaders, text: string): JsonAnswer {
  let body: unknown;
  try {
    body = JSON.parse(text);
  } catch {
    body = undefined;
  }
  return status === 429 ? { status, body, retryAt: retryTimeOf(headers) } : { status, body };
}

/**
 * When to retry after a 429: the time that the server gave, at most a day from now, or a minute from now by default.
 */
function retryTimeOf(headers: http.IncomingHttpHeaders): number {
  const now = Date.now();
  const after = headers['retry-after'] ?? '';
  const said = /^\d+$/.test(after)
    ? now + Number(after) * 1_000
    : Date.parse(after) || Number(headers['ratelimit-reset']) * 1_000;
  return Math.min(said || now + 60_000, now + 86_400_000);
}
