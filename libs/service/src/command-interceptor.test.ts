import { expect, it } from '@jest/globals';
import type { ExecutionContext } from '@nestjs/common';
import { firstValueFrom, of } from 'rxjs';
import { CommandInterceptor } from './command-interceptor';

function answer(reply: object): Promise<unknown> {
  const message = { getSubject: () => 'ebb.v1.scaler.load', getHeaders: () => undefined };
  const context = { getType: () => 'rpc', switchToRpc: () => ({ getContext: () => message }) };
  const interceptor = new CommandInterceptor(undefined, { maxPayloadBytes: 1_000 });
  return firstValueFrom(
    interceptor.intercept(context as unknown as ExecutionContext, { handle: () => of(reply) }),
  );
}

it('passes on a reply that fits in a NATS message', async () => {
  const reply = { text: 'e'.repeat(500) };
  expect(await answer(reply)).toBe(reply);
});

it('names the limit in place of a reply that has too many bytes', async () => {
  await expect(answer({ text: '€'.repeat(500) })).rejects.toThrow('at most 1000 (max_payload)');
});
