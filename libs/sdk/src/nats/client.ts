import { randomUUID } from 'node:crypto';
import { connect, type NatsConnection } from 'nats';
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
  url: string;
  token?: string;
  name?: string;
}

/** Sends commands and events over NATS, in the envelope that Nest's transport reads. */
export class Bus {
  private constructor(private readonly connection: NatsConnection) {}

  /** Fails if NATS can't be reached now. After that, it reconnects for as long as it takes. */
  static async connect({ url, token, name }: BusOptions): Promise<Bus> {
    try {
      return new Bus(
        await connect({ servers: url, token, name, maxReconnectAttempts: -1, reconnectTimeWait: 250 }),
      );
    } catch (cause) {
      throw new EbbtideError('unavailable', `Can't connect to NATS at ${url}: ${messageOf(cause)}.`, {
        cause,
      });
    }
  }

  async send<C extends Command>(subject: C, data: RequestOf<C>): Promise<ReplyOf<C>> {
    const envelope = JSON.stringify({ id: randomUUID(), pattern: subject, data });
    const message = await this.connection
      .request(subject, envelope, { timeout: COMMANDS[subject].timeoutMs })
      .catch((cause: unknown) => {
        const why =
          messageOf(cause) === '503' ? 'its service is not running, or only observes' : messageOf(cause);
        throw new EbbtideError('unavailable', `${subject} got no answer: ${why}.`, { cause });
      });
    const { response, err } = message.json<{ response?: ReplyOf<C>; err?: unknown }>();
    if (response === undefined)
      throw EbbtideError.from(err, { code: 'internal', message: `${subject} failed.` });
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
}
