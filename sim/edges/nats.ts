import { exchange } from '../engine/network';
import { world } from '../world';

// What the bus takes from the NATS client.

export const Events = {};

export function headers(): Map<string, string> {
  return new Map();
}

export async function connect() {
  return {
    async *status() {},
    isClosed: () => false,
    // Neither service listens for events.
    publish() {},
    async request(subject: string, envelope: string, { timeout }: { timeout: number }) {
      const taker = subject.startsWith('ebb.v1.gateway.')
        ? world.gateway
        : world.services.find(({ name }) => subject.startsWith(`ebb.v1.${name}.`));
      const reply = await exchange({
        to: 'nats',
        what: subject,
        timeoutMs: timeout,
        repeatable: true,
        serve: async () => JSON.stringify(await taker?.take(subject, JSON.parse(envelope).data)),
      });
      if (reply !== undefined) return { json: () => JSON.parse(reply) };
      // Slower than NATS says so, or the sender's offers would be most of a run's steps.
      await world.loop.sleep(1_500);
      throw new Error('503');
    },
  };
}
