import { Duplex } from 'node:stream';
import { afterAll, expect, it, jest } from '@jest/globals';
import { MAX_STALLED, StalledClients } from './stalled-clients';

jest.useFakeTimers({ doNotFake: ['nextTick'] });
afterAll(() => jest.useRealTimers());

it('disconnects the clients that have been stalled the longest, and none that is reading', () => {
  const stalls = new StalledClients();
  const open = (count: number, stalled: boolean) =>
    Array.from({ length: count }, () => {
      const socket = new Duplex({ highWaterMark: 1, read: () => undefined, write: () => undefined });
      if (stalled) socket.write('more');
      stalls.add(socket);
      return socket;
    });
  const ended = (sockets: Duplex[]) => sockets.filter(({ destroyed }) => destroyed).length;
  const [reading, first] = [open(600, false), open(10, true)];
  jest.advanceTimersByTime(1_000);
  expect(ended(first)).toBe(0);
  const later = open(MAX_STALLED, true);
  jest.advanceTimersByTime(1_000);
  expect([reading, first, later].map(ended)).toEqual([0, 10, 0]);
});
