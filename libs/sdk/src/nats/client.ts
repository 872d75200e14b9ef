import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, Events, headers, type Msg, type NatsConnection } from 'nats';
import { EbbtideError, messageOf } from '../errors';
import {
  COMMANDS,
  type Command,
  type EventOf,
  type EventSubject,
  type ReplyOf,
  type RequestOf,
} from './subjects';

export interface BusOptions {
  /** `nats://host:port`, or `tls://host:port` to insist on TLS. */
  url: string;
  token?: string;
  user?: string;
  password?: string;
  /** Paths of PEM files. They are read again at each connection. */
  tls?: { caFile?: string; certFile?: string; keyFile?: string };
  name?: string;
  inboxPrefix?: string;
  /** How long to retry a command that no service subscribes to. By default it is not retried. */
  awaitServiceMs?: number;
  /** Returns the headers of a command, or throws to stop the command from being sent. */
  beforeSend?: () => Record<string, string>;
}

const NO_RESPONDERS = '503';
const TOO_LARGE = 'MAX_PAYLOAD_EXCEEDED';
const RETRY_INTERVAL_MS = 50;
/** Long enough to reach another of NATS's servers, or one that is restarted. */
const RECONNECT_LIMIT_MS = 5_000;
/** The first attempt at one of these may have been applied, and a retry could overwrite another client's write. */
const NEVER_RETRIED: Command[] = ['ebb.v1.secrets.set', 'ebb.v1.secrets.delete', 'ebb.v1.secrets.rollback'];

/** Options that both the `nats` package and `@nats-io/transport-node`, which Nest uses, accept. */
export function connectionOptions({
  url,
  token,
  user,
  password,
  tls,
  name,
  inboxPrefix,
}: BusOptions): object {
  const files = tls && Object.fromEntries(Object.entries(tls).filter(([, path]) => path));
  return {
    ...{ servers: url, token, user, pass: password, name, inboxPrefix },
    ...((files ?? url.startsWith('tls:')) && { tls: files ?? {} }),
    maxReconnectAttempts: -1,
    reconnectTimeWait: 250,
    reconnectJitterTLS: 100,
    ignoreAuthErrorAbort: true,
    // Pings detect a server whose machine died without closing the connection.
    pingInterval: 5_000,
    timeout: 5_000,
  };
}

/** Sends commands and events over NATS, in the envelope that Nest's transport reads. */
export class Bus {
  /** Why messages can't be sent at present, or undefined while connected. */
  problem: string | undefined;
  /** One callback for each command that awaits its reply, to call if the connection breaks. */
  private readonly unanswered = new Set<() => void>();

  private constructor(
    private readonly connection: NatsConnection,
    private readonly options: BusOptions,
  ) {
    void this.followStatus();
  }

  /** Fails if NATS can't be reached now. After that, it reconnects for as long as it takes. */
  static async connect(options: BusOptions): Promise<Bus> {
    try {
      return new Bus(await connect(connectionOptions(options)), options);
    } catch (cause) {
      throw new EbbtideError('unavailable', `Can't connect to NATS at ${options.url}: ${messageOf(cause)}.`, {
        cause,
      });
    }
  }

  /** The server's `max_payload`: the size limit of a message, with its headers. */
  get maxPayloadBytes(): number {
    return this.connection.info?.max_payload ?? Infinity;
  }

  async send<C extends Command>(subject: C, data: RequestOf<C>): Promise<ReplyOf<C>> {
    const message = await this.request(subject, JSON.stringify({ id: randomUUID(), pattern: subject, data }));
    const { response, err } = message.json<{ response?: ReplyOf<C>; err?: unknown }>();
    if (response === undefined)
      throw EbbtideError.from(err, {
        code: 'internal',
        message: `The ${serviceOf(subject)} service failed.`,
      });
    return response;
  }

  emit<E extends EventSubject>(subject: E, data: EventOf<E>): void {
    if (this.connection.isClosed()) return;
    this.connection.publish(subject, JSON.stringify({ pattern: subject, data }));
  }

  /** Subscribes at once, and yields events until the signal aborts. */
  events<E extends EventSubject>(subject: E, signal: AbortSignal): AsyncIterable<EventOf<E>> {
    const subscription = this.connection.subscribe(subject);
    signal.addEventListener('abort', () => subscription.unsubscribe(), { once: true });
    return (async function* () {
      for await (const message of subscription) yield message.json<{ data: EventOf<E> }>().data;
    })();
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  private async request(subject: Command, envelope: string): Promise<Msg> {
    const { awaitServiceMs = 0, beforeSend } = this.options;
    const { timeoutMs } = COMMANDS[subject];
    await this.untilConnected(subject, timeoutMs);
    const startedAt = performance.now();
    for (let retryUntil = startedAt + awaitServiceMs; ; await sleep(RETRY_INTERVAL_MS)) {
      await this.untilConnected(subject, RECONNECT_LIMIT_MS);
      const fields = Object.entries(beforeSend?.() ?? {});
      const sent = fields.length > 0 ? headers() : undefined;
      for (const [name, value] of fields) sent?.set(name, value);
      let answer: Msg | undefined;
      try {
        answer = await this.unlessDisconnected(
          this.connection.request(subject, envelope, { timeout: timeoutMs, headers: sent }),
        );
      } catch (cause) {
        if (messageOf(cause) === TOO_LARGE)
          throw new EbbtideError(
            'too-large',
            `The command for the ${serviceOf(subject)} service does not fit in a NATS message, which may have at most ${this.maxPayloadBytes} bytes (max_payload).`,
          );
        const hasNoResponders = messageOf(cause) === NO_RESPONDERS;
        if (hasNoResponders && performance.now() < retryUntil) continue;
        if (hasNoResponders) throw noAnswer(subject, 'it is not running, or is in observe-only mode', cause);
        throw noAnswer(subject, messageOf(cause).replace(/^TIMEOUT$/, 'the request timed out'), cause);
      }
      if (answer) return answer;
      if (performance.now() > startedAt + timeoutMs || NEVER_RETRIED.includes(subject))
        throw noAnswer(subject, 'the connection to NATS broke');
      // The receiving service may take a moment longer to reconnect than this client does.
      await this.untilConnected(subject, RECONNECT_LIMIT_MS);
      retryUntil = performance.now() + RECONNECT_LIMIT_MS;
    }
  }

  /** Resolves to undefined if the connection breaks, because NATS stores neither a command nor its reply. */
  private unlessDisconnected(answer: Promise<Msg>): Promise<Msg | undefined> {
    return new Promise((resolve, reject) => {
      const onDisconnect = (): void => resolve(undefined);
      this.unanswered.add(onDisconnect);
      void answer.then(resolve, reject).finally(() => this.unanswered.delete(onDisconnect));
    });
  }

  /** The NATS client drops messages while it reconnects, so a command sent then could only time out. */
  private async untilConnected(subject: Command, limitMs: number): Promise<void> {
    for (const giveUpAt = performance.now() + limitMs; this.problem; await sleep(RETRY_INTERVAL_MS))
      if (performance.now() > giveUpAt || this.connection.isClosed())
        throw noAnswer(subject, "NATS can't be reached");
  }

  private async followStatus(): Promise<void> {
    for await (const { type } of this.connection.status()) {
      if (type === Events.Disconnect) {
        this.problem = `The connection to NATS at ${this.options.url} is down.`;
        for (const onDisconnect of this.unanswered) onDisconnect();
      }
      if (type === Events.Reconnect) this.problem = undefined;
    }
  }
}

/** Tenants see these errors, so they name the service and not the subject. */
function noAnswer(subject: Command, why: string, cause?: unknown): EbbtideError {
  return new EbbtideError('unavailable', `The ${serviceOf(subject)} service did not answer: ${why}.`, {
    cause,
  });
}

function serviceOf(subject: Command): string {
  return subject.split('.')[2] ?? subject;
}
