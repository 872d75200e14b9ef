import { lookup } from 'node:dns';
import * as http from 'node:http';
import * as https from 'node:https';
import { isIP, type LookupFunction } from 'node:net';
import { checkFence } from '@ebbtide/host';
import { mayCall } from './address-policy';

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
  /** For the whole exchange, so that a trickle can't hold us. */
  timeoutMs: number;
  maxBytes: number;
}

/**
 * Calls URLs that strangers chose. It checks the address that it really connects to, follows no redirect,
 * and gives up on a slow or endless answer.
 */
export class GuardedHttp {
  private readonly agents: Record<string, http.Agent | undefined>;

  constructor(
    private readonly allowedRanges: readonly string[],
    private readonly limits: Limits = { timeoutMs: 10_000, maxBytes: 2 * 2 ** 20 },
  ) {
    // Below the five seconds after which many servers close an idle connection.
    const options = { keepAlive: true, timeout: 4_000, lookup: this.guardedLookup };
    this.agents = { 'http:': new http.Agent(options), 'https:': new https.Agent(options) };
  }

  async json(target: string | URL, { token, body }: JsonRequest = {}): Promise<JsonAnswer> {
    if (body !== undefined) checkFence();
    const url = new URL(target);
    const signal = AbortSignal.timeout(this.limits.timeoutMs);
    try {
      const response = await this.send(url, { token, body }, signal);
      const answer = { status: response.statusCode ?? 500, body: await this.read(response) };
      // An answer with no length ends when its connection does, so one that we cut off looks whole.
      signal.throwIfAborted();
      return answer.status === 429 ? { ...answer, retryAt: retryTimeOf(response.headers) } : answer;
    } catch (cause) {
      const { message, code } = cause as NodeJS.ErrnoException;
      const why = signal.aborted ? `no whole answer came in ${this.limits.timeoutMs} ms` : message || code;
      throw new Error(`Calling ${url.protocol}//${url.host} failed: ${why}`, { cause });
    }
  }

  private send(url: URL, { token, body }: JsonRequest, signal: AbortSignal): Promise<http.IncomingMessage> {
    const agent = this.agents[url.protocol];
    if (!agent) throw new Error('only http and https are allowed');
    const literal = url.hostname.replace(/^\[|\]$/g, '');
    if (isIP(literal) && !mayCall(literal, this.allowedRanges)) throw refusal(literal);
    const headers = {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body && { 'content-type': 'application/json' }),
    };
    return new Promise((resolve, reject) => {
      (url.protocol === 'https:' ? https : http)
        .request(url, { method: body ? 'POST' : 'GET', headers, agent, signal }, resolve)
        .on('error', reject)
        // After a switch of protocols there is neither an answer nor an error, and the signal no longer applies.
        .on('close', () => reject(new Error('the connection closed without an answer')))
        .end(body && JSON.stringify(body));
    });
  }

  private async read(response: http.IncomingMessage): Promise<unknown> {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of response as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > this.limits.maxBytes) throw new Error(`the answer is over ${this.limits.maxBytes} bytes`);
      chunks.push(chunk);
    }
    try {
      return JSON.parse(Buffer.concat(chunks).toString());
    } catch {
      return undefined;
    }
  }

  private readonly guardedLookup: LookupFunction = (hostname, options, callback) => {
    lookup(hostname, { ...options, all: true }, (error, found) => {
      if (error) return callback(error, '');
      const allowed = found.filter(({ address }) => mayCall(address, this.allowedRanges));
      if (!allowed[0]) return callback(refusal(found[0]?.address ?? hostname), '');
      if (options.all) callback(null, allowed);
      else callback(null, allowed[0].address, allowed[0].family);
    });
  };
}

/** A minute from now if the server does not say, and at most a day. */
function retryTimeOf(headers: http.IncomingHttpHeaders): number {
  const now = Date.now();
  const after = headers['retry-after'] ?? '';
  const said = /^\d+$/.test(after)
    ? now + Number(after) * 1_000
    : Date.parse(after) || Number(headers['ratelimit-reset']) * 1_000;
  return Math.min(said || now + 60_000, now + 86_400_000);
}

function refusal(address: string): Error {
  return new Error(`${address} is not a public address, and is in no allowed range`);
}
