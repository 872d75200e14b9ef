import { setTimeout as sleep } from 'node:timers/promises';
import { checkFence } from '@ebbtide/concurrency';
import { Bus, connectionOptions, messageOf, type BusOptions } from '@ebbtide/sdk';
import { ServerNats } from '@nestjs/microservices';
import { envelopeReader } from './envelope';
import type { Health } from './health';
import type { ServiceSettings } from './settings';
import { traceHeaders } from './trace';

const RETRY_MS = 500;
/** Longer than a hand-over after a clean stop. */
const AWAIT_SERVICE_MS = 3_000;

/** Replies come to a subject that only their requester's user may subscribe to. */
export function inboxOf(service: string): string {
  return `_INBOX.${service}`;
}

function accessOf(name: string, settings: ServiceSettings): BusOptions {
  const { natsUrl: url, natsCaCert: caFile, natsCert: certFile, natsKey: keyFile } = settings;
  return {
    url,
    name,
    inboxPrefix: inboxOf(name),
    token: settings.natsToken,
    user: settings.natsUser,
    password: settings.natsPassword,
    tls: caFile || certFile ? { caFile, certFile, keyFile } : undefined,
  };
}

/** Waits for NATS for as long as it takes, and meanwhile says why. */
export async function connectBus(name: string, settings: ServiceSettings, health: Health): Promise<Bus> {
  const beforeSend = (): Record<string, string> => {
    checkFence();
    return traceHeaders();
  };
  for (; ; await sleep(RETRY_MS)) {
    try {
      const bus = await Bus.connect({
        ...accessOf(name, settings),
        awaitServiceMs: AWAIT_SERVICE_MS,
        beforeSend,
      });
      health.depend('nats', () => bus.problem);
      return bus;
    } catch (error) {
      health.depend('nats', () => messageOf(error));
    }
  }
}

/** The service's place in its queue group, which it can leave and take again. */
class CommandServer extends ServerNats {
  private ahead: Promise<unknown> | undefined;

  /** Makes the connection for the next `listen`, so that a hand-over waits for no lookup or handshake. */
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
    // One that runs a single cluster gets its own copy of each command, and so takes none from the others.
    queue: typeof join === 'string' ? name : `${name}.${join.namespace}.${join.name}`,
    gracefulShutdown: true,
    gracePeriod: settings.drainTimeoutMs,
    deserializer: envelopeReader,
  });
}
