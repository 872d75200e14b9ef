import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs, RateLimit } from '@ebbtide/concurrency';
import { checkLiteralAddress, guardedLookup } from '@ebbtide/guarded-http';
import { WebSocket } from 'ws';
import { readFrame, type Hint } from './frames';
import { subscriptionUrl } from './stream-url';

export interface StreamLimits {
  /** A connection is given up if its handshake takes this long, or if nothing arrives for this long after a ping. */
  stallMs: number;
  /** A connection that answers pings, but has carried no event for this long, is replaced in case it is stuck. */
  silenceMs: number;
  firstRetryMs: number;
  longestRetryMs: number;
  maxFrameBytes: number;
  /** The share of this process's time that the stream may take. Beyond it, the server has to wait. */
  timeShare: number;
}

export const STREAM_LIMITS: StreamLimits = {
  stallMs: 15_000,
  silenceMs: 900_000,
  firstRetryMs: 250,
  longestRetryMs: 30_000,
  // The most that the firehose's specification allows.
  maxFrameBytes: 5 * 2 ** 20,
  timeShare: 0.25,
};

/** The callbacks must not throw. */
export interface StreamOptions {
  /** A Jetstream if its path ends in `/subscribe`, and otherwise a PDS or a relay. It may be untrusted. */
  url: string;
  /** The private address ranges that may be called. */
  allowedRanges: readonly string[];
  collections: readonly string[];
  /** Where to resume. Without it, the stream starts at the present. */
  cursor?: number;
  /** Hints may be repeated, forged, or about any account, so the receiver must bound the work that they cause. */
  onHint(hint: Hint): void;
  /** Called at each connection, the first included: changes before this moment may have been missed. */
  onGap(): void;
  /** Called when a connection fails or ends. Another is then opened, with back-off. */
  onFailure?(error: Error): void;
  limits?: Partial<StreamLimits>;
}

/**
 * Follows a Jetstream or a firehose (`com.atproto.sync.subscribeRepos`) until it is closed, and reports the records
 * that are written in some collections. It holds one frame at a time.
 *
 * It does not use `@atproto/sync`, which verifies and unpacks every commit and can't restrict the addresses it calls.
 */
export class RepoStream {
  private readonly limits: StreamLimits;
  private readonly closing = new AbortController();
  private readonly timeUsed: RateLimit;
  private socket: WebSocket | undefined;
  private position: number | undefined;

  constructor(private readonly options: StreamOptions) {
    this.limits = { ...STREAM_LIMITS, ...options.limits };
    this.timeUsed = new RateLimit(1_000 * this.limits.timeShare, 1_000, performance);
    this.position = options.cursor;
    void this.followForever();
  }

  get isConnected(): boolean {
    return this.socket?.readyState === WebSocket.OPEN;
  }

  /** The position of the last event, in any collection. */
  get cursor(): number | undefined {
    return this.position;
  }

  close(): void {
    this.closing.abort();
    this.socket?.terminate();
  }

  private async followForever(): Promise<void> {
    const { signal } = this.closing;
    const { firstRetryMs, longestRetryMs } = this.limits;
    const isClosed = (): boolean => signal.aborted;
    for (let failures = 1; !isClosed(); failures++) {
      const startedAt = performance.now();
      const reason = await this.follow().catch((error: Error) => error.message);
      if (isClosed()) return;
      // Connecting is not enough to reset the back-off, because a server may accept each connection and then drop it.
      if (performance.now() - startedAt > 2 * longestRetryMs) failures = 1;
      const host = URL.parse(this.options.url)?.host ?? 'an invalid URL';
      this.options.onFailure?.(new Error(`Following the stream of ${host} failed: ${reason}`));
      await sleep(backoffMs(failures, firstRetryMs, longestRetryMs), 0, { signal }).catch(() => undefined);
    }
  }

  /** Runs one connection, and resolves to the reason why it ended. */
  private async follow(): Promise<string> {
    const { allowedRanges, collections } = this.options;
    const url = subscriptionUrl(this.options.url, collections, this.position);
    checkLiteralAddress(url, allowedRanges);
    const connection = { lookup: guardedLookup(allowedRanges) };
    const socket = (this.socket = new WebSocket(url, {
      ...connection,
      maxPayload: this.limits.maxFrameBytes,
      perMessageDeflate: false,
      allowSynchronousEvents: false,
      autoPong: false,
    }));
    let reason: string | undefined;
    const end = (why: string): void => {
      reason ??= why;
      socket.terminate();
    };
    this.watchForStall(socket, end);
    socket.on('open', () => this.options.onGap());
    // Pongs would pile up in memory for a server that sends pings and does not read.
    socket.on('ping', (data) => this.paced(socket, () => socket.bufferedAmount === 0 && socket.pong(data)));
    socket.on('pong', () => this.paced(socket, () => undefined));
    socket.on('message', (data: Buffer, isBinary) => {
      if (socket.readyState !== WebSocket.CLOSED && !this.closing.signal.aborted)
        this.paced(socket, () => this.receive(data, isBinary, end));
    });
    socket.on('unexpected-response', (_, { statusCode = 0 }) => {
      if (statusCode === 400) this.position = undefined;
      end(`it answered with status ${statusCode}`);
    });
    socket.on('error', ({ code, message }: NodeJS.ErrnoException) => {
      // Resuming would bring the same unreadable frame again.
      if (code?.startsWith('WS_ERR_')) this.position = undefined;
      end(message || (code ?? 'no cause was given'));
    });
    await new Promise((resolve) => socket.on('close', resolve));
    return reason ?? 'the server closed the connection';
  }

  private receive(data: Buffer, isBinary: boolean, end: (why: string) => void): void {
    const frame = readFrame(data, isBinary);
    if (frame.kind === 'error') {
      // The cursor is in the future or too far behind. The gap that the next connection reports covers what is skipped.
      this.position = undefined;
      end(`it sent the error ${frame.name}`);
    } else if (frame.kind === 'event') {
      // Events with a lower cursor are not dropped, or one forged cursor would hide all that follow.
      this.position = frame.cursor;
      for (const hint of frame.hints)
        if (this.options.collections.includes(hint.collection)) this.options.onHint(hint);
    }
  }

  /** Does the work for one frame, and stops reading for a while if the stream has used up its share of time. */
  private paced(socket: WebSocket, work: () => unknown): void {
    const startedAt = performance.now();
    work();
    // The constant stands for the time that receiving the frame took.
    this.timeUsed.charge(performance.now() - startedAt + 0.02);
    const { delayMs } = this.timeUsed;
    if (delayMs <= 0 || socket.isPaused) return;
    socket.pause();
    setTimeout(() => socket.resume(), delayMs).unref();
  }

  private watchForStall(socket: WebSocket, end: (why: string) => void): void {
    const { stallMs, silenceMs } = this.limits;
    let wasHeard = false;
    let last = { position: this.position, at: performance.now() };
    for (const event of ['open', 'message', 'pong']) socket.on(event, () => (wasHeard = true));
    const timer = setInterval(() => {
      if (last.position !== this.position) last = { position: this.position, at: performance.now() };
      if (socket.isPaused) return;
      if (!wasHeard) return end(`it did not answer for ${stallMs} ms`);
      if (performance.now() - last.at > silenceMs) return end(`it carried no event for ${silenceMs} ms`);
      wasHeard = false;
      socket.ping();
    }, stallMs);
    socket.on('close', () => clearInterval(timer));
  }
}
