import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from '@jest/globals';
import { PolicyEnforcer } from './enforcer';

const folder = mkdtempSync(join(tmpdir(), 'ebbtide-enforcer-'));
afterAll(() => rmSync(folder, { recursive: true }));

/** An agent that starts again, and finds this file of format 1. */
function restarted() {
  const rules = {
    hasPolicies: true,
    pods: { db: {} },
    filters: [],
    addressSets: [],
    rentals: { 2: 'first' },
  };
  const stored = {
    format: 1,
    update: { epoch: 'e', generation: 3, settled: 3, rules },
    leases: { byPod: { db: { address: '10.128.1.7' } }, cursor: 7 },
  };
  const stateFile = join(folder, 'network-policy.json');
  writeFileSync(stateFile, JSON.stringify(stored));
  const guest = { slot: 1, apiAddress: '10.126.0.1', nameServers: [] };
  return new PolicyEnforcer({ bin: folder, stateFile, guest });
}

it('gives a pod the address that it had before a reboot, without the gateway', async () => {
  expect(await restarted().addressOf('db')).toBe('10.128.1.7');
});

it('refuses a peer that reuses the slot of a node which the rules still name', () => {
  const peers = [
    { slot: 2, rental: 'first' },
    { slot: 2, rental: 'second' },
    { slot: 3, rental: 'third' },
  ];
  expect(peers.map((peer) => restarted().admitsPeer(peer))).toEqual([true, false, true]);
});
