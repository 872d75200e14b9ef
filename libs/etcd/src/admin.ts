import { KeyedMutex } from '@ebbtide/concurrency';
import { base64, EtcdConnection, range, type EtcdAccess } from './connection';
import { EtcdData } from './data';
import { EtcdHistory } from './history';
import { versionProblem } from './version';

/** Every API server watches this key, even one that leaves compaction to etcd. It holds a revision number. */
const COMPACTION_KEY = 'compact_rev_key';

/** Manages an etcd through its gRPC JSON gateway. Every method is idempotent. */
export class EtcdAdmin {
  readonly connection: EtcdConnection;
  readonly data: EtcdData;
  readonly history: EtcdHistory;
  private readonly mutex = new KeyedMutex();

  constructor(private readonly access: EtcdAccess) {
    this.connection = new EtcdConnection(access);
    this.data = new EtcdData(this.connection);
    this.history = new EtcdHistory(this.connection);
  }

  async isHealthy(): Promise<boolean> {
    const body = { name: 'root', password: this.access.password };
    return this.connection
      .post('auth/authenticate', body, undefined, /not enabled|authentication failed/)
      .then(
        () => true,
        () => false,
      );
  }

  async version(): Promise<string> {
    return (await this.connection.call<{ version: string }>('maintenance/status', {})).version;
  }

  /** Throws unless etcd's version is one that several API servers can share. See `versionProblem`. */
  async checkVersion(): Promise<void> {
    const problem = versionProblem(await this.version());
    if (problem) throw new Error(`etcd at ${this.access.endpoint} ${problem}`);
  }

  /** Makes the user `root` and turns authentication on, unless it is on already. */
  async enableAuthentication(): Promise<void> {
    const { password } = this.access;
    if (await this.connection.post('auth/authenticate', { name: 'root', password }, undefined, /not enabled/))
      return;
    await this.connection.post('auth/user/add', { name: 'root', password }, undefined, /already exists/);
    await this.connection.post('auth/role/add', { name: 'root' }, undefined, /already exists/);
    await this.connection.post('auth/user/grant', { user: 'root', role: 'root' });
    await this.connection.post('auth/enable', {});
  }

  /** Creates a user that can access only the keys under `prefix`. It authenticates by its certificate's common name. */
  confine(user: string, prefix: string): Promise<void> {
    return this.asRoot(async (token) => {
      const known = await this.connection.post<{ roles?: string[] }>(
        'auth/user/get',
        { name: user },
        token,
        /not found/,
      );
      if (known?.roles?.includes(user)) return;
      await this.connection.post('auth/role/add', { name: user }, token, /already exists/);
      await this.connection.post(
        'auth/role/grant',
        { name: user, perm: { permType: 'READWRITE', ...range(prefix) } },
        token,
      );
      await this.connection.post(
        'auth/role/grant',
        { name: user, perm: { permType: 'READ', key: base64(COMPACTION_KEY) } },
        token,
      );
      await this.connection.post(
        'auth/user/add',
        { name: user, options: { no_password: true } },
        token,
        /already exists/,
      );
      await this.connection.post('auth/user/grant', { user, role: user }, token);
    });
  }

  /** Removes a confined user and all its keys. */
  erase(user: string, prefix: string): Promise<void> {
    return this.asRoot(async (token) => {
      await this.connection.post('auth/user/delete', { name: user }, token, /not found/);
      await this.connection.post('auth/role/delete', { role: user }, token, /not found/);
      // Use `call`, which signs in again: if etcd's tokens are JWTs, the two changes above have invalidated `token`.
      await this.connection.call('kv/deleterange', range(prefix));
    });
  }

  countKeys(prefix: string): Promise<number> {
    return this.asRoot(async (token) => {
      const answer = await this.connection.post<{ count?: string }>(
        'kv/range',
        { ...range(prefix), count_only: true },
        token,
      );
      return Number(answer?.count ?? 0);
    });
  }

  /** Runs one call at a time, since a change to users or roles makes etcd reject the calls that are in progress. */
  private asRoot<T>(work: (token: string | undefined) => Promise<T>): Promise<T> {
    return this.mutex.run('root', async () => work(await this.connection.signIn()));
  }
}
