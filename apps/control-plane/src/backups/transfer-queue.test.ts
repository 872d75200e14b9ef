import { EventEmitter, once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { WAITS_FOR_HEADER } from '@ebbtide/sdk';
import { listen } from '@ebbtide/sockets';
import { afterAll, expect, it } from '@jest/globals';
import { TransferQueue } from './transfer-queue';

const queue = new TransferQueue();
const events = new EventEmitter();
const begun: string[] = [];

/** A transfer that is named `endless` runs until its signal aborts. */
const server = createServer(({ url }, response) => {
  const [, account, name] = url!.split('/') as [string, string, string];
  const work = async (signal: AbortSignal) => {
    begun.push(name);
    events.emit(`begun ${name}`);
    if (name === 'endless') await once(signal, 'abort');
  };
  const end = () => response.end();
  queue.run(account, `the ${name} one`, response, work).then(end, end);
  response.once('close', () => events.emit(`closed ${name}`));
  events.emit(`queued ${name}`);
});
await listen(server, { host: '127.0.0.1', port: 0 });
afterAll(() => server.close().closeAllConnections());

function send(path: string, headers = {}) {
  const { port } = server.address() as AddressInfo;
  const told: unknown[] = [];
  const call = request({ host: '127.0.0.1', port, path, headers })
    .on('information', (answer) => told.push(answer.headers[WAITS_FOR_HEADER]))
    .on('error', () => undefined)
    .end();
  return { call, told: new Promise((resolve) => call.on('response', () => resolve(told))) };
}

it('cancels or skips a transfer whose client disconnected, and tells a queued client what it waits for', async () => {
  const endless = send('/a/endless');
  await once(events, 'begun endless');
  const impatient = send('/a/impatient');
  await once(events, 'queued impatient');
  const asking = send('/a/asking', { prefer: 'processing' });
  await once(events, 'queued asking');
  const plain = send('/a/plain');
  await once(events, 'queued plain');
  expect(await send('/b/neighbour', { prefer: 'processing' }).told).toEqual([]);

  impatient.call.destroy();
  await once(events, 'closed impatient');
  endless.call.destroy();
  expect(await asking.told).toContain('the endless one');
  expect(await plain.told).toEqual([]);
  expect(begun).toEqual(['endless', 'neighbour', 'asking', 'plain']);
});
