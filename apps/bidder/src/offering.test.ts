import { Clock } from '@ebbtide/clock';
import { NSID } from '@ebbtide/market';
import { afterEach, expect, it, jest } from '@jest/globals';
import { pino } from 'pino';
import { Offering } from './offering';

afterEach(() => void jest.useRealTimers());

it('keeps the heartbeat going, and every five minutes changes only refreshedAt of the existing offering', async () => {
  jest.useFakeTimers({ now: Date.parse('2030-01-01T00:00:00Z') });
  const records: Record<string, object> = {};
  const repo: any = {
    find: async (_: string, { nsid }: any) => ({ value: records[nsid] }),
    overwrite: async ({ nsid }: any, _: string, value: object) => ((records[nsid] = value), nsid),
  };
  const config = { url: 'https://bidder.test', serves: [], largestGuest: { cpus: 1, mem: '1G', disk: '1G' } };
  await new Offering(config, { ...repo, reader: repo }, pino({ enabled: false }), new Clock()).publish();
  const edited = (records[NSID.offering] = { ...records[NSID.offering], endpointUrl: 'https://moved.test' });

  await jest.advanceTimersByTimeAsync(299_000);
  expect(records[NSID.offering]).toMatchObject({ refreshedAt: '2030-01-01T00:00:00.000Z' });
  expect(records[NSID.heartbeat]).toMatchObject({ createdAt: '2030-01-01T00:04:00.000Z' });
  await jest.advanceTimersByTimeAsync(1_000);
  expect(records[NSID.offering]).toEqual({ ...edited, refreshedAt: '2030-01-01T00:05:00.000Z' });
});
