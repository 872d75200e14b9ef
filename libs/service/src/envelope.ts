import type { IncomingRequest } from '@nestjs/microservices';

/**
 * Reads a NATS message as a request, however malformed, so that its sender gets the handler's clear
 * refusal. Nest's own reader drops such a message, and its sender would wait for a time-out.
 */
export const envelopeReader = {
  deserialize(message: { string(): string }, options?: { channel?: string }): IncomingRequest {
    let envelope: { id?: unknown; data?: unknown } | null = null;
    try {
      envelope = JSON.parse(message.string()) as { id?: unknown; data?: unknown } | null;
    } catch {
      // It is refused below, like any other payload that is not an object.
    }
    const id = typeof envelope?.id === 'string' && envelope.id !== '' ? envelope.id : 'unnamed';
    return { id, pattern: options?.channel, data: envelope?.data ?? null };
  },
};
