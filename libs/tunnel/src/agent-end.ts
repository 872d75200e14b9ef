import * as http2 from 'node:http2';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import type { Duplex } from 'node:stream';
import { backoffMs } from '@ebbtide/concurrency';
import { urlOf, type HostPort } from '@ebbtide/sockets';
import { reportClosing } from './closing';
import {
  DIAL_TIMEOUT_MS,
  destroySoon,
  HEADERS,
  parseDialRequest,
  pathOfChannel,
  PATHS,
  SESSION_OPTIONS,
  keepSessionAlive,
  type AgentService,
  type Channel,
  type DialRequest,
  type Lane,
} from './protocol';
import { splice } from './splice';

export interface TunnelTarget extends HostPort {
  ca: string;
  cert: string;
  key: string;
}

export interface TunnelUse {
  lane?: Lane;
  /** Each handler gets a new stream whenever the tunnel comes up. */
  channels?: Partial<Record<Channel, (stream: Duplex) => void>>;
  /** Each handler gets the streams that the gateway opens to that service of the agent. */
  services?: ReadonlyMap<AgentService, (stream: Duplex) => void>;
  /** Called whenever the tunnel comes up. */
  onOpen?: () => void;
  /** The source address for connections to a host. By default the kernel chooses it. */
  sourceFor?: (host: string) => string | undefined;
}

const CONNECT_TIMEOUT_MS = 15_000;
/** A tunnel that closes sooner than this counts as a failure, so that it is not redialled in a tight loop. */
const STEADY_MS = 2_000;

/** The node's end of its tunnel. It dials again, with jittered back-off, whenever the tunnel is cut. */
export class TunnelClient {
  private readonly firstOpen = Promise.withResolvers<undefined>();
  /** Resolves when the gateway first accepts the tunnel. */
  readonly opened: Promise<void> = this.firstOpen.promise;
  private session: http2.ClientHttp2Session;
  private failures = 0;
  private closed = false;

  constructor(
    private readonly target: TunnelTarget,
    private readonly report: (message: string) => void,
    private readonly use: TunnelUse = {},
  ) {
    this.session = this.dial();
  }

  /** Forwards a connection to the API server. While the tunnel is down, the connection is closed. */
  toApiServer(socket: Duplex): void {
    this.carry(this.session, { ':path': PATHS.apiServer }, socket);
  }

  close(): void {
    this.closed = true;
    this.session.destroy();
  }

  private dial(): http2.ClientHttp2Session {
    const { host, port, ...tls } = this.target;
    const session = http2.connect(urlOf('https', { host, port }), { ...SESSION_OPTIONS, ...tls });
    const deadline = setTimeout(
      () => session.destroy(new Error('the gateway did not answer')),
      CONNECT_TIMEOUT_MS,
    );
    let cause = 'the gateway closed it';
    session.on('error', (error: Error) => (cause = error.message));
    session.once('close', () => {
      if (!this.closed) this.report(`The tunnel is down: ${cause}`);
      clearTimeout(deadline);
      setTimeout(
        () => this.closed || (this.session = this.dial()),
        backoffMs(++this.failures, 100, 5_000),
      ).unref();
    });
    const control = session.request({
      ':method': 'POST',
      ':path': PATHS.control,
      [HEADERS.lane]: this.use.lane ?? 'main',
    });
    control.on('error', () => undefined).once('close', () => destroySoon(session));
    control.once('response', () => {
      if (session.destroyed) return;
      clearTimeout(deadline);
      keepSessionAlive(session);
      setTimeout(() => session.destroyed || (this.failures = 0), STEADY_MS).unref();
      for (const [channel, take] of Object.entries(this.use.channels ?? {})) {
        const stream = this.open(session, { ':path': pathOfChannel(channel as Channel) });
        if (stream) take(stream.once('close', () => destroySoon(session)));
      }
      this.report('The tunnel is up.');
      this.firstOpen.resolve(undefined);
      this.use.onOpen?.();
      createInterface({ input: control })
        .on('line', (line) => {
          const request = parseDialRequest(line);
          if (request && !session.destroyed) this.answer(session, request);
        })
        .on('error', () => destroySoon(session))
        .on('close', () => destroySoon(session));
    });
    return session;
  }

  private answer(session: http2.ClientHttp2Session, { id, host, port }: DialRequest): void {
    const headers = { ':path': PATHS.answer, [HEADERS.dial]: id };
    const service = this.use.services?.get(host as AgentService);
    if (service) {
      const stream = this.open(session, headers);
      return stream && service(stream);
    }
    const localAddress = this.use.sourceFor?.(host);
    // Keep-alive detects a pod that vanished without closing its connections.
    const keepAlive = { keepAlive: true, keepAliveInitialDelay: 30_000 };
    const socket = connect({ host, port, localAddress, noDelay: true, allowHalfOpen: true, ...keepAlive });
    const timer = setTimeout(() => socket.destroy(), DIAL_TIMEOUT_MS);
    const refuse = ({ code = 'failed' }: NodeJS.ErrnoException): void => {
      clearTimeout(timer);
      this.open(session, { ...headers, [HEADERS.failure]: code })?.end();
    };
    socket.once('error', refuse).once('connect', () => {
      clearTimeout(timer);
      socket.off('error', refuse);
      const stream = this.open(session, headers, { waitForTrailers: true });
      if (!stream) return void socket.destroy();
      reportClosing(socket, stream, (how) =>
        this.open(session, { ...headers, ':path': PATHS.closing, [HEADERS.failure]: how })?.end(),
      );
      // If the gateway closes a stream whose window is full, Node never finishes the last write and emits no `close`.
      stream.once('aborted', () =>
        socket.writableFinished ? socket.destroy() : socket.once('finish', () => socket.destroy()),
      );
      splice(socket, stream);
    });
  }

  private carry(session: http2.ClientHttp2Session, headers: http2.OutgoingHttpHeaders, socket: Duplex): void {
    const stream = this.open(session, headers);
    if (stream) splice(socket, stream);
    else socket.destroy();
  }

  private open(
    session: http2.ClientHttp2Session,
    headers: http2.OutgoingHttpHeaders,
    options?: http2.ClientSessionRequestOptions,
  ): http2.ClientHttp2Stream | undefined {
    if (session.destroyed || session.closed) return undefined;
    return session.request({ ':method': 'POST', ...headers }, options).on('error', () => undefined);
  }
}
