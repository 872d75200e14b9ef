import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { pollUntil } from '@ebbtide/concurrency';
import { expect, it } from '@jest/globals';
import { Bucket } from './bucket';
import { clientOf, ConnectionLimiter } from './connection-limiter';

it('lets a burst through, and then the rate', () => {
  const bucket = new Bucket();
  const passed = (now: number) =>
    Array.from({ length: 100 }, () => bucket.take(10, 50, now)).filter(Boolean).length;
  expect([0, 0, 500, 400, 60_000].map(passed)).toEqual([50, 0, 5, 0, 50]);
});

it('treats an IPv6 /64 as one client, and an IPv4-mapped address as its IPv4 address', () => {
  expect(clientOf('2001:db8::1')).toBe(clientOf('2001:db8::ffff:2'));
  expect(clientOf('2001:db8::1')).not.toBe(clientOf('2001:db8:0:1::1'));
  expect(clientOf('::ffff:192.0.2.1')).toBe('192.0.2.1');
});

it("marks a client's connections past the limit, holds only a few of those, and counts none that has closed", async () => {
  const [connections, accepted] = [new ConnectionLimiter(3), [] as Socket[]];
  const server = createServer((socket) => accepted.push(socket.resume()));
  connections.count(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const dial = async (count: number) => {
    const wanted = accepted.length + count;
    const clients = Array.from({ length: count }, () =>
      connect((server.address() as any).port, '127.0.0.1').on('error', () => undefined),
    );
    await pollUntil(() => accepted.length === wanted, { timeoutMs: 10_000 });
    return clients;
  };
  const open = () => accepted.filter(({ destroyed }) => !destroyed);
  const clients = await dial(40);
  expect(open().map((socket) => connections.isOverLimit(socket))).toEqual([
    ...Array(3).fill(false),
    ...Array(20).fill(true),
  ]);
  for (const client of clients) client.destroy();
  await pollUntil(() => accepted.every(({ closed }) => closed), { timeoutMs: 10_000 });
  const [again] = await dial(1);
  expect(open().map((socket) => connections.isOverLimit(socket))).toEqual([false]);
  again!.destroy();
  server.close();
});
