import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { pipeline, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { createSecureContext } from 'node:tls';
import { checkFence } from '@ebbtide/concurrency';
import { EbbtideError, messageOf } from '@ebbtide/sdk';

export interface VaultAccess {
  url: string;
  /** As PEM, unless the system trusts the vault's certificate. */
  ca?: string;
  token?: string;
  /** A client certificate and its key, to log in with. */
  cert?: string;
  key?: string;
}

const TIMEOUT_MS = 5_000;

/** Its `message` is safe to show to a tenant. The vault's own text, in `said`, is only for the operator. */
export class VaultError extends EbbtideError {
  constructor(
    /** 0 if no answer came. */
    readonly status: number,
    readonly said: string,
  ) {
    super('unavailable', describe(status, said));
  }
}

function describe(status: number, said: string): string {
  if (status === 0)
    return said === SILENT ? 'The vault is too slow to answer.' : "The vault can't be reached.";
  if (said.includes('sealed')) return 'The vault is sealed.';
  if (status === 403) return "The vault refuses the service's token.";
  return `The vault answered with status ${status}.`;
}

const SILENT = 'no answer came in time';

/** The HTTP API that Vault and OpenBao share. A path is what follows `/v1/`. */
export class VaultClient {
  private readonly agent: Agent;

  constructor(private readonly access: VaultAccess) {
    const { ca, cert, key } = access;
    const secureContext = createSecureContext({ ca, cert, key });
    this.agent = new Agent({ keepAlive: true, timeout: 60_000, secureContext });
  }

  /** Undefined only if the vault says that the path holds nothing. A mount that is missing is an error. */
  read<T>(path: string): Promise<T | undefined> {
    return this.call<T>('GET', path).catch((error: unknown) => {
      if (error instanceof VaultError && error.status === 404 && error.said === '') return undefined;
      throw error;
    });
  }

  /** Lists a folder. The names of subfolders end in a slash. */
  async list(path: string): Promise<string[]> {
    return (await this.read<{ data: { keys: string[] } }>(`${path}?list=true`))?.data.keys ?? [];
  }

  async call<T>(method: string, path: string, body?: object, timeoutMs = TIMEOUT_MS): Promise<T> {
    const signal = AbortSignal.timeout(timeoutMs);
    const answer = await text(await this.open(method, path, body, signal)).catch((cause: unknown) =>
      Promise.reject(noAnswer(cause, signal)),
    );
    try {
      return JSON.parse(answer || '{}') as T;
    } catch {
      // The parser's message quotes the text, which may hold a secret.
      throw new VaultError(502, 'its answer is not JSON');
    }
  }

  async open(
    method: string,
    path: string,
    body: object | undefined,
    signal: AbortSignal,
  ): Promise<IncomingMessage> {
    if (method !== 'GET') checkFence();
    const { url, token } = this.access;
    const options = { method, headers: token ? { 'x-vault-token': token } : {}, agent: this.agent, signal };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const call = request(`${url}/v1/${path}`, options, resolve).on('error', reject);
      if (body instanceof Readable) pipeline(body, call, (error) => error && reject(error));
      else call.end(body && JSON.stringify(body));
    }).catch((cause: unknown) => Promise.reject(noAnswer(cause, signal)));
    const status = response.statusCode ?? 500;
    if (status < 300) return response;
    const said = await text(response)
      .then((answer) => (JSON.parse(answer) as { errors?: string[] }).errors?.join(' ') ?? '')
      .catch(() => 'its answer is not JSON');
    throw new VaultError(status, said);
  }

  close(): void {
    this.agent.destroy();
  }
}

function noAnswer(cause: unknown, signal: AbortSignal): VaultError {
  return new VaultError(0, signal.aborted ? SILENT : messageOf(cause));
}
