import { exchange } from '../engine/network';
import type { Gateway } from '../models/gateway';
import type { Service } from '../services';
import { world } from '../world';

// What the bus takes from the NATS client.

export const Events = {};

export function headers(): Map<string, string> {
  return new Map();
}

/** One member of the queue group. The gateway's model takes the commands that its real parts don't. */
function takerOf(subject: string): Service | Gateway | undefined {
  const replicas = world.services.filter((service) => service.handles(subject));
  if (replicas.length > 1) return world.random.pick(replicas);
  return replicas[0] ?? (subject.startsWith('ebb.v1.gateway.') ? world.gateway : undefined);
}

export async function connect() {
  return {
    async *status() {},
    isClosed: () => false,
    // No simulated service listens for events.
    publish() {},
    async request(subject: string, envelope: string, { timeout }: { timeout: number }) {
      const reply = await exchange({
        to: 'nats',
        what: subject,
        timeoutMs: timeout,
        repeatable: true,
        serve: async () => JSON.stringify(await takerOf(subject)?.take(subject, JSON.parse(envelope).data)),
      });
      if (reply !== undefined) return { json: () => JSON.parse(reply) };
      // Slower than NATS says so, or the sender's offers would be most of a run's steps.
      await world.loop.sleep(1_500);
      throw new Error('503');
    },
  };
}
