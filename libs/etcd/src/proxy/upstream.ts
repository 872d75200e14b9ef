import { once } from 'node:events';
import {
  connect,
  constants,
  type ClientHttp2Session,
  type ClientHttp2Stream,
  type OutgoingHttpHeaders,
} from 'node:http2';
import { setTimeout as sleep } from 'node:timers/promises';
import { answerOf, assertPresent, framed, GrpcError, type Caller } from './grpc';

export interface UpstreamAccess {
  endpoint: string;
  ca: string;
  /** The certificate of the cluster's own etcd user, so the proxy can access only that cluster's keys. */
  cert: string;
  key: string;
}

/** etcd's error for a call during which any of its users changed. The call had no effect, and can be retried. */
export const USERS_CHANGED = 'etcdserver: revision of auth store is old';

const CALL_LIMIT_MS = 60_000;
const REDIAL_MS = 250;
/** A connection that gets no answer for this long is replaced. */
const SILENCE_MS = 20_000;
const WINDOW_BYTES = 2 ** 20;

/** One connection to etcd, which reconnects whenever it is lost. */
export class Upstream {
  private session: ClientHttp2Session | undefined;
  private connecting: Promise<void> | undefined;

  constructor(
    private readonly access: UpstreamAccess,
    private readonly onFailure: (error: Error) => void,
  ) {}

  /** Opens a stream. Like an API server's own client, it waits for a connection while the caller is there. */
  async open(headers: OutgoingHttpHeaders, caller: Caller): Promise<ClientHttp2Stream> {
    for (;;) {
      assertPresent(caller);
      const { session } = this;
      // `closed` is true once etcd has sent GOAWAY.
      if (session && !session.destroyed && !session.closed)
        // The stream's reader sees any error. This handler keeps one that has no reader from crashing the process.
        return session.request(headers).on('error', () => undefined);
      await (this.connecting ??= this.connect().finally(() => (this.connecting = undefined)));
    }
  }

  /** Makes a unary call. Once it is sent, it is read to its end even if the caller has disconnected. */
  async call(headers: OutgoingHttpHeaders, request: Buffer, caller: Caller): Promise<Buffer> {
    for (;;) {
      const call = await this.open(headers, caller);
      const timer = setTimeout(() => call.close(constants.NGHTTP2_CANCEL), CALL_LIMIT_MS);
      try {
        return await answerOf(call.end(framed(request)));
      } catch (error) {
        if (!(error instanceof GrpcError && error.message === USERS_CHANGED)) throw error;
      } finally {
        clearTimeout(timer);
      }
    }
  }

  close(): void {
    this.session?.destroy();
  }

  private async connect(): Promise<void> {
    const { endpoint, ...tls } = this.access;
    const settings = { initialWindowSize: WINDOW_BYTES };
    const session = connect(endpoint, { ...tls, settings, maxSessionMemory: 1_024 });
    let isSilent = true;
    const heard = (): void => void (isSilent = false);
    const timer = setInterval(() => {
      if (isSilent) return session.destroy(new Error(`It did not answer within ${SILENCE_MS / 1_000}s.`));
      isSilent = true;
      if (!session.destroyed) session.ping(heard);
    }, SILENCE_MS);
    session.on('error', this.onFailure).once('close', () => clearInterval(timer));
    const closed = new Promise<void>((resolve) => session.once('close', resolve));
    // Wait for the settings, since with TLS 1.3 a rejection of our certificate arrives after `connect`.
    await Promise.race([once(session, 'remoteSettings').then(heard, () => undefined), closed]);
    if (session.destroyed || session.closed) return sleep(REDIAL_MS);
    session.setLocalWindowSize(16 * WINDOW_BYTES);
    this.session = session;
  }
}
