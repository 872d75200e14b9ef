import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from '@jest/globals';
import { MirroredFile } from '../state-files';
import { ConnectionTable } from './connection-table';
import { PolicyEnforcer } from './enforcer';

const folder = mkdtempSync(join(tmpdir(), 'ebbtide-enforcer-'));
afterAll(() => rmSync(folder, { recursive: true }));

const mirrored = (path: string) => new MirroredFile(path, `${path}.copy`);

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
  return new PolicyEnforcer({
    bin: folder,
    connections: new ConnectionTable(folder),
    stateFile: mirrored(stateFile),
    guest,
  });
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

describe('a node that has used each of its addresses', () => {
  const entry = (client: string, server: string, flag = '') =>
    `ipv4     2 udp      17 29 src=${client} dst=10.96.0.9 sport=53290 dport=53 ${flag}src=${server} dst=${client} sport=53 dport=53290 mark=0 zone=0 use=2\n`;
  const ENTRIES = [
    entry('10.128.1.2', '10.128.2.9', '[UNREPLIED] '),
    entry('10.128.2.9', '10.128.1.3'),
    entry('10.128.2.9', '10.128.1.4', '[UNREPLIED] '),
  ];
  const DELETES = 'conntrack v1.4.7 (conntrack-tools): 0 flow entries have been deleted.';
  const NO_NETLINK = 'conntrack v1.4.7 (conntrack-tools): Operation failed: invalid parameters';

  /** The pod `new` has rules and no address yet. `conntrack` gives this answer. */
  function nodeWith(answer: string, entries: string[] | undefined) {
    const bin = mkdtempSync(join(folder, 'bin-'));
    const [stateFile, listing, calls] = ['state', 'listing', 'calls'].map((name) => join(bin, name));
    writeFileSync(join(bin, 'nft'), '#!/bin/sh\n', { mode: 0o755 });
    writeFileSync(join(bin, 'conntrack'), `#!/bin/sh\necho "$*" >>${calls}; echo '${answer}' >&2; exit 1`, {
      mode: 0o755,
    });
    if (entries) writeFileSync(listing, entries.join(''));
    const rules = { hasPolicies: false, pods: { new: {} }, filters: [], addressSets: [], rentals: {} };
    const update = { epoch: 'e', generation: 3, settled: 3, rules };
    writeFileSync(stateFile, JSON.stringify({ format: 1, update, leases: { byPod: {}, cursor: 254 } }));
    const guest = { slot: 1, apiAddress: '10.126.0.1', nameServers: [] };
    const connections = new ConnectionTable(bin, listing);
    const enforcer = new PolicyEnforcer({ bin, connections, stateFile: mirrored(stateFile), guest });
    return { address: enforcer.addressOf('new'), calls: () => readFileSync(calls, 'utf8') };
  }

  it("deletes an address's connections before it uses the address again", async () => {
    const { address, calls } = nodeWith(DELETES, ENTRIES);
    expect(await address).toBe('10.128.1.2');
    expect(calls()).toContain('--delete --orig-src 10.128.1.2\n--delete --reply-src 10.128.1.2');
  });

  it("skips the addresses that have connections, if its kernel can't delete them", async () => {
    expect(await nodeWith(NO_NETLINK, ENTRIES).address).toBe('10.128.1.4');
  });

  it('uses no address again if its kernel can neither delete nor list connections', async () => {
    await expect(nodeWith(NO_NETLINK, undefined).address).rejects.toThrow();
  });
});
