import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { json } from 'node:stream/consumers';
import { Turns } from '@ebbtide/host';

export interface EtcdAccess {
  endpoint: string;
  ca: string;
  /** Without a common name: etcd's JSON gateway refuses a certificate that has one. */
  cert: string;
  key: string;
  /** Of the user `root`. */
  password: string;
}

const TIMEOUT_MS = 15_000;
/** Every API server watches this key, even one that leaves compaction to etcd. It holds a revision number. */
const COMPACTION_KEY = 'compact_rev_key';

/** Manages an etcd through its JSON gateway. Every method is safe to repeat. */
export class EtcdAdmin {
  private readonly turns = new Turns();

  constructor(private readonly access: EtcdAccess) {}

  async isHealthy(): Promise<boolean> {
    const body = { name: 'root', password: this.access.password };
    return this.post('auth/authenticate', body, undefined, /not enabled|authentication failed/).then(
      () => true,
      () => false,
    );
  }

  /** Makes the user `root` and turns authentication on, unless it is on already. */
  async enableAuthentication(): Promise<void> {
    const { password } = this.access;
    if (await this.post('auth/authenticate', { name: 'root', password }, undefined, /not enabled/)) return;
    await this.post('auth/user/add', { name: 'root', password }, undefined, /already exists/);
    await this.post('auth/role/add', { name: 'root' }, undefined, /already exists/);
    await this.post('auth/user/grant', { user: 'root', role: 'root' });
    await this.post('auth/enable', {});
  }

  /** Makes a user, known by the common name of its certificate, that can reach only the keys under a prefix. */
  confine(user: string, prefix: string): Promise<void> {
    return this.asRoot(async (token) => {
      const known = await this.post<{ roles?: string[] }>(
        'auth/user/get',
        { name: user },
        token,
        /not found/,
      );
      if (known?.roles?.includes(user)) return;
      await this.post('auth/role/add', { name: user }, token, /already exists/);
      await this.post(
        'auth/role/grant',
        { name: user, perm: { permType: 'READWRITE', ...range(prefix) } },
        token,
      );
      await this.post(
        'auth/role/grant',
        { name: user, perm: { permType: 'READ', key: base64(COMPACTION_KEY) } },
        token,
      );
      await this.post(
        'auth/user/add',
        { name: user, options: { no_password: true } },
        token,
        /already exists/,
      );
      await this.post('auth/user/grant', { user, role: user }, token);
    });
  }

  /** Removes a confined user and all its keys. */
  erase(user: string, prefix: string): Promise<void> {
    return this.asRoot(async (token) => {
      await this.post('auth/user/delete', { name: user }, token, /not found/);
      await this.post('auth/role/delete', { role: user }, token, /not found/);
      await this.post('kv/deleterange', range(prefix), token);
    });
  }

  countKeys(prefix: string): Promise<number> {
    return this.asRoot(async (token) => {
      const answer = await this.post<{ count?: string }>(
        'kv/range',
        { ...range(prefix), count_only: true },
        token,
      );
      return Number(answer?.count ?? 0);
    });
  }

  /** One at a time: a change to users or roles makes etcd refuse the calls that are under way. */
  private asRoot<T>(work: (token: string | undefined) => Promise<T>): Promise<T> {
    return this.turns.take('root', async () => {
      const session = await this.post<{ token: string }>('auth/authenticate', {
        name: 'root',
        password: this.access.password,
      });
      return work(session?.token);
    });
  }

  /** Resolves to undefined if etcd answers with the `harmless` error. */
  private async post<T = object>(
    path: string,
    body: object,
    token?: string,
    harmless?: RegExp,
  ): Promise<T | undefined> {
    const { endpoint, ca, cert, key } = this.access;
    const headers = token ? { authorization: token } : {};
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const options = { method: 'POST', headers, ca, cert, key, signal: AbortSignal.timeout(TIMEOUT_MS) };
      request(new URL(`/v3/${path}`, endpoint), options, resolve)
        .on('error', (cause) =>
          reject(new Error(`Can't reach etcd at ${endpoint}: ${cause.message}`, { cause })),
        )
        .end(JSON.stringify(body));
    });
    const answer = (await json(response).catch(() => undefined)) as (T & { message?: string }) | undefined;
    if (response.statusCode === 200 && answer) return answer;
    if (harmless?.test(answer?.message ?? '')) return undefined;
    throw new Error(`etcd at ${endpoint} refused ${path}: ${answer?.message ?? response.statusCode}`);
  }
}

function base64(text: string): string {
  return Buffer.from(text).toString('base64');
}

/** The keys from `<prefix>/` up to `<prefix>0`, since `0` is the character after the slash. */
function range(prefix: string): { key: string; range_end: string } {
  return { key: base64(`${prefix}/`), range_end: base64(`${prefix}0`) };
}
