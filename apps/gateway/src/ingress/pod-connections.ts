import { once } from 'node:events';
import { connect, type ClientHttp2Session } from 'node:http2';
import type { Duplex } from 'node:stream';
import { pollUntil } from '@ebbtide/concurrency';
import type { Backend } from '@ebbtide/sdk';
import { keyOfBackend } from '../balancing/backend-order';
import type { Tunnels } from '../nodes/tunnels';

/** Shorter than the keep-alive time-out of common servers, of which gunicorn's two seconds is the shortest. */
const IDLE_MS = 1_500;
/** The time in which a pod that has begun to shut down leaves its Service's backends. */
const UNLISTING_MS = 3_000;
const MAX_IDLE = 256;
const SESSION_IDLE_MS = 30_000;
const SETTINGS_LIMIT_MS = 10_000;
/** Each stream can make the gateway buffer one window. */
const SESSION_OPTIONS = {
  settings: { enablePush: false, initialWindowSize: 256 * 1_024 },
  maxSessionMemory: 32,
};

/** An HTTP/1.1 connection to a pod. */
export interface PodConnection {
  stream: Duplex;
  /** Keeps the connection for another request. */
  release(): void;
  /** Whether the pod, which has closed the connection without an answer, did not read the request. */
  wasUnread(): Promise<boolean>;
}

interface Idle {
  stream: Duplex;
  since: number;
}

/** Keeps connections to the pods of all clusters between requests. It holds nothing for a cluster without traffic. */
export class PodConnections {
  private readonly idle = new Map<string, Idle[]>();
  private readonly sessions = new Map<string, Promise<ClientHttp2Session>>();
  private sweeper: NodeJS.Timeout | undefined;

  constructor(private readonly tunnels: Pick<Tunnels, 'dial' | 'closingOf'>) {}

  /**
   * With `fresh`, it is a new connection, which the pod can't be about to close for being idle. `isListed`
   * says whether the backend is still one of its Service's.
   */
  async http1(
    clusterId: string,
    backend: Backend,
    fresh: boolean,
    isListed: () => boolean,
  ): Promise<PodConnection> {
    const key = `${clusterId} ${keyOfBackend(backend)}`;
    const stream =
      (fresh ? undefined : this.take(key)) ?? (await this.dial(clusterId, backend)).on('error', ignore);
    return {
      stream,
      release: () => this.keep(key, stream),
      wasUnread: () => this.wasUnread(stream, isListed),
    };
  }

  /** All HTTP/2 requests to a pod share one connection. */
  async http2(clusterId: string, backend: Backend): Promise<ClientHttp2Session> {
    const key = `${clusterId} ${keyOfBackend(backend)}`;
    const known = this.sessions.get(key);
    if (known) {
      const session = await known;
      if (!session.closed && !session.destroyed) return session;
      if (this.sessions.get(key) !== known) return this.http2(clusterId, backend);
    }
    const opening = this.openSession(clusterId, backend);
    const forget = (): unknown => this.sessions.get(key) === opening && this.sessions.delete(key);
    this.sessions.set(key, opening);
    opening.then((session) => session.once('close', forget), forget);
    return opening;
  }

  /**
   * A pod that shuts down resets each connection whose request it has not read yet. A running pod's reset may be
   * deliberate, and so proves nothing.
   */
  private async wasUnread(stream: Duplex, isListed: () => boolean): Promise<boolean> {
    const closing = await this.tunnels.closingOf(stream);
    return (
      closing === 'idle' || (closing === 'reset' && pollUntil(() => !isListed(), { timeoutMs: UNLISTING_MS }))
    );
  }

  private dial(clusterId: string, { address, port }: Backend): Promise<Duplex> {
    return this.tunnels.dial(clusterId, { host: address, port }, 'bulk');
  }

  private async openSession(clusterId: string, backend: Backend): Promise<ClientHttp2Session> {
    const stream = await this.dial(clusterId, backend);
    const session = connect(`http://${keyOfBackend(backend)}`, {
      ...SESSION_OPTIONS,
      createConnection: () => stream,
    });
    session.on('error', ignore).once('close', () => stream.destroy());
    // `close` lets the calls that are still open finish.
    session.setTimeout(SESSION_IDLE_MS, () => session.close());
    const closed = new AbortController();
    session.once('close', () => closed.abort());
    const signal = AbortSignal.any([closed.signal, AbortSignal.timeout(SETTINGS_LIMIT_MS)]);
    // A session that fails here is returned all the same: its pod does not speak HTTP/2, and waiting would not help.
    await once(session, 'remoteSettings', { signal }).then(
      () => session.setLocalWindowSize(2 ** 22),
      () => session.destroy(),
    );
    return session;
  }

  private take(key: string): Duplex | undefined {
    const pool = this.idle.get(key) ?? [];
    for (let idle = pool.pop(); idle; idle = pool.pop()) {
      if (!idle.stream.destroyed && performance.now() - idle.since < IDLE_MS)
        return idle.stream.off('data', drop).off('end', drop);
      idle.stream.destroy();
    }
    return undefined;
  }

  private keep(key: string, stream: Duplex): void {
    const pool = this.idle.get(key) ?? [];
    if (pool.length >= MAX_IDLE || stream.destroyed || stream.readableEnded) return void stream.destroy();
    pool.push({ stream: stream.on('data', drop).on('end', drop).resume(), since: performance.now() });
    this.idle.set(key, pool);
    this.sweeper ??= setInterval(() => this.sweep(), IDLE_MS).unref();
  }

  private sweep(): void {
    const expired = performance.now() - IDLE_MS;
    for (const [key, pool] of this.idle) {
      while (pool[0] && pool[0].since < expired) pool.shift()?.stream.destroy();
      if (pool.length === 0) this.idle.delete(key);
    }
    if (this.idle.size > 0) return;
    clearInterval(this.sweeper);
    this.sweeper = undefined;
  }
}

/** An idle connection on which the pod sends anything, or which it closes, can't be used again. */
function drop(this: Duplex): void {
  this.destroy();
}

function ignore(): void {}
