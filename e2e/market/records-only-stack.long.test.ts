import { mkdtempSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as market from '@ebbtide/market';
import { isListening } from '@ebbtide/sockets';
import { afterAll, expect, it } from '@jest/globals';
import { readerOf } from '../support/market';
import { asRoot, sh } from '../support/shell';
import { EBB, Stack } from '../support/stack';

const dir = mkdtempSync(join(tmpdir(), 'ebbtide-records-only-'));
const local = (...args: string[]) => sh(EBB, ['local', ...args, '--dir', dir]);

afterAll(async () => {
  await local('down');
  await asRoot('rm', '-rf', dir);
});

it("runs the demonstration with --records-only on the PDS's stream, with a bidder that takes no calls", async () => {
  await local('demo', '--records-only', '--no-egress', '--detach');
  const stack = await Stack.open(dir);
  const { did } = stack.record.accounts['bidder-1']!;
  const reader = readerOf(stack);
  expect((await reader.find(did, market.Offerings, 'self'))!.value.endpoints).toEqual([]);
  expect(await reader.list(did, market.VmTerminations)).not.toEqual([]);
  expect(await isListening({ host: '127.0.0.1', port: stack.network.bidderPort(0) })).toBe(false);
  expect(stack.environmentOf('node-market')['EBBTIDE_MARKET_STREAMS']).toContain(
    stack.network.address('pds'),
  );
  expect(await asRoot('cat', stack.folder.log('bidder-1'))).toContain('Following a stream');
  expect(readFileSync(stack.folder.log('node-market'), 'utf8')).not.toContain('Following the stream of');
  await expect(local('up', '--no-egress', '--detach')).rejects.toThrow('--no-egress --records-only');
});
