import { checkFence, retrying } from '@ebbtide/concurrency';
import { Bus, connectionOptions, messageOf, SERVICES, type BusOptions } from '@ebbtide/sdk';
import { ServerNats } from '@nestjs/microservices';
import { envelopeReader } from './envelope';
import type { Health } from './health';
import type { ServiceSettings } from './settings';
import { traceHeaders } from './trace';

const RETRY_MS = 500;
/** How long a command is retried while no replica subscribes to it. A change of leader after a clean stop takes less. */
const AWAIT_SERVICE_MS = 3_000;

/** The prefix of a service's reply subjects. Only that service's NATS user may subscribe to them. */
export function inboxOf(service: string): string {
  return `_INBOX.${service}`;
}

function accessOf(name: string, settings: ServiceSettings): BusOptions {
  const { natsUrl: url, natsCaCert: caFile, natsCert: certFile, natsKey: keyFile } = settings;
  return {
    url,
    name,
    // A service may connect as another service's user, whose permissions cover only that one's inbox.
    inboxPrefix: inboxOf(SERVICES.find((service) => service === settings.natsUser) ?? name),
    token: settings.natsToken,
    user: settings.natsUser,
    password: settings.natsPassword,
    tls: caFile || certFile ? { caFile, certFile, keyFile } : undefined,
  };
}

/** Retries until NATS accepts the connection, and meanwhile reports the error as a health problem. */
export async function connectBus(name: string, settings: ServiceSettings, health: Health): Promise<Bus> {
  const beforeSend = (): Record<string, string> => {
    checkFence();
    return traceHeaders();
  };
  const options = { ...accessOf(name, settings), awaitServiceMs: AWAIT_SERVICE_MS, beforeSend };
  const bus = await retrying(
    () => Bus.connect(options),
    (error) => {
      health.depend('nats', () => messageOf(error));
      return RETRY_MS;
    },
  );
  health.depend('nats', () => bus.problem);
  return bus;
}

/** The service's subscription to its NATS queue group, which can be closed and opened again. */
class CommandServer extends ServerNats {
  private ahead: Promise<unknown> | undefined;

  /** Opens the connection for the next `listen`, so that a new leader does not wait for a DNS look-up or a handshake. */
  connectAhead(): void {
    this.ahead ??= super.createNatsClient().catch(() => undefined);
  }

  override async createNatsClient(): Promise<unknown> {
    const { ahead } = this;
    this.ahead = undefined;
    return (await ahead) ?? super.createNatsClient();
  }
}

export function commandServer(name: string, settings: ServiceSettings): CommandServer {
  const { join } = settings;
  return new CommandServer({
    ...connectionOptions(accessOf(name, settings)),
    waitOnFirstConnect: true,
    // A process that manages one cluster has its own queue group, so it does not take commands away from the others.
    queue: typeof join === 'string' ? name : `${name}.${join.namespace}.${join.name}`,
    gracefulShutdown: true,
    gracePeriod: settings.drainTimeoutMs,
    deserializer: envelopeReader,
  });
}
