import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import {
  Bus,
  connectionOptions,
  MAX_NETWORK_RULES_LENGTH,
  SECRET_LIMITS,
  secretEntries,
  type Command,
} from '@ebbtide/sdk';
import { isListening, listen } from '@ebbtide/sockets';
import { ensureStackPrograms } from '@ebbtide/toolchain';
import { afterEach, beforeEach, expect, it } from '@jest/globals';
import { connect, type NatsConnection } from 'nats';
import { eventually, start } from '../support/shell';

const program = (await ensureStackPrograms())['nats-server'];
const placeholder = createServer();
await listen(placeholder, { host: '127.0.0.1', port: 0 });
const { port } = placeholder.address() as AddressInfo;
await once(placeholder.close(), 'close');
const url = `nats://127.0.0.1:${port}`;

let server: ReturnType<typeof start>;
let bus: Bus;
let service: NatsConnection;

async function startNats() {
  server = start(program, ['--addr=127.0.0.1', `--port=${port}`]);
  await eventually(async () => expect(await isListening({ host: '127.0.0.1', port })).toBe(true));
}

/** Sends a command, and kills NATS once its service has it. The service answers only a repeat. */
async function cutOff(subject: Command = 'ebb.v1.secrets.list') {
  let count = 0;
  service.subscribe(subject, {
    callback: (_, message) =>
      void (++count === 1 ? server.child.kill('SIGKILL') : message.respond('{"response":{"versions":[]}}')),
  });
  await service.flush();
  const answer = bus.send(subject, {} as any).catch(String);
  await server.done;
  return { answer };
}

beforeEach(async () => {
  await startNats();
  [bus, service] = [await Bus.connect({ url }), await connect(connectionOptions({ url }))];
});
afterEach(() => Promise.all([bus.close(), service.close(), server.stop()]));

it('sends a command again that was under way when NATS was restarted', async () => {
  const { answer } = await cutOff();
  await startNats();
  expect(await answer).toEqual({ versions: [] });
});

it('fails it for that cause, and not by its time-out, if NATS stays away', async () => {
  expect(await (await cutOff()).answer).toContain("NATS can't be reached");
});

it('does not repeat a write of a secret, and fails it at once', async () => {
  const { answer } = await cutOff('ebb.v1.secrets.delete');
  await startNats();
  expect(await answer).toContain('the connection to NATS broke');
});

const cluster = { id: 'f'.repeat(20), namespace: 'n'.repeat(63), name: 'n'.repeat(63) };
/** JSON writes each of these characters as six bytes. */
const escaped = (length: number) => '\u0001'.repeat(length);
const { keys, bytes } = SECRET_LIMITS;
const entries = secretEntries(
  Array.from(
    { length: keys },
    () => ['"'.repeat(253), Buffer.alloc(Math.floor(bytes / keys) - 253)] as const,
  ),
);

it.each<[Command, object]>([
  [
    'ebb.v1.node-market.push',
    { procedure: escaped(256), authorization: escaped(16_384), body: escaped(131_072) },
  ],
  [
    'ebb.v1.gateway.network-rules',
    { cluster, claimUid: 'f'.repeat(36), update: 'A'.repeat(MAX_NETWORK_RULES_LENGTH) },
  ],
  ['ebb.v1.secrets.set', { cluster, secret: { path: 'p'.repeat(200), entries } }],
])("carries the largest %s within NATS's default limit", async (subject, request) => {
  service.subscribe(subject, { callback: (_, message) => void message.respond('{"response":{}}') });
  await service.flush();
  expect(await bus.send(subject, request as any)).toEqual({});
});

it('refuses a command that is over the limit, and names the limit', async () => {
  await expect(bus.send('ebb.v1.secrets.set', { text: 'a'.repeat(2 ** 20) } as any)).rejects.toMatchObject({
    code: 'too-large',
    message: expect.stringContaining('at most 1048576 bytes'),
  });
});
