import type { IncomingRequest } from '@nestjs/microservices';

/**
 * Turns any NATS message into a request, even a malformed one, so that its sender gets a validation error. Nest's own
 * deserializer drops such a message, and the sender would wait until it timed out.
 */
export const envelopeReader = {
  deserialize(message: { string(): string }, options?: { channel?: string }): IncomingRequest {
    let envelope: { id?: unknown; data?: unknown } | null = null;
    try {
      envelope = JSON.parse(message.string()) as { id?: unknown; data?: unknown } | null;
    } catch {
      // Validation rejects it later, like any other payload that is not an object.
    }
    const id = typeof envelope?.id === 'string' && envelope.id !== '' ? envelope.id : 'unnamed';
    return { id, pattern: options?.channel, data: envelope?.data ?? null };
  },
};
