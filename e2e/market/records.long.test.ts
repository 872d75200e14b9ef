import { createServer } from 'node:http';
import { afterAll, afterEach, beforeAll, describe, expect, it } from '@jest/globals';
import * as market from '@ebbtide/market';
import { generateKeyPair } from '@ebbtide/pki';
import { GatewayClient, type NodeClaim } from '@ebbtide/sdk';
import { listen } from '@ebbtide/sockets';
import { pod, TestCluster } from '../support/cluster';
import { participant, readerOf } from '../support/market';
import { Peer, Vouching } from '../support/peer';
import { eventually } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const bus = await stack.connectBus();
const reader = readerOf(stack);
const vouching = new Vouching(stack, await participant(stack, 'local'));
const peers: Peer[] = [];
let cluster: TestCluster;
let accounts = 0;

async function peer(offered?: object | 'takes calls') {
  const started = await Peer.start(stack, `quiet-${++accounts}`, 'go');
  peers.push(started);
  if (offered !== 'takes calls') await started.stopTakingCalls(offered);
  return started;
}

async function rent(to = cluster) {
  await eventually(async () => expect((await to.provision(bus, 'small')).outcome).toBe('claimed'));
}

function join(token: string, { metadata: { uid } }: NodeClaim) {
  const client = new GatewayClient({ url: stack.env['EBB_URL']!, ca: stack.record.ca.cert, token });
  return client.join({ claimUid: uid, publicKey: generateKeyPair().publicKey });
}

/** Waits until the bidder has seen the release of its one guest, and confirms it. */
async function confirmRelease(bidder: Peer, receipt: market.Ref) {
  await eventually(() => expect(bidder.guests.size).toBe(0));
  await bidder.report('terminated', receipt, { reason: 'deleted_on_request' });
}

const contract = async () => (await cluster.hosted('computecontracts'))[0];

beforeAll(async () => {
  cluster = await TestCluster.create(stack, 'quiet', '--hold', '1h');
});
afterEach(async () => {
  for (const each of peers.splice(0)) await each.stop();
  await cluster.forgetClaims();
});
afterAll(async () => {
  await vouching.takeBack();
  await Promise.all([bus.close(), cluster.delete()]);
});

describe('a bidder whose only endpoint is an iroh ticket', () => {
  it('wins against an untrusted one, has its guest admitted, and must confirm the release', async () => {
    const [untrusted, bidder] = [await peer(), await peer()];
    await vouching.only(bidder.did);
    expect(await stack.ebb('bidders')).toMatch(new RegExp(`${bidder.did} +trusted`));
    await rent();
    const claim = await cluster.untilClaim({ phase: 'Running', bidder: bidder.did });
    const { uid } = claim.metadata;
    await eventually(() => expect(untrusted.bids).toHaveLength(1));
    const nodes = () => stack.ebb('nodes', 'quiet');
    expect(await nodes()).toMatch(/Running .*Waiting for the bidder's guest to boot/);
    await expect(join(await bidder.token(stack.account, 'another'), claim)).rejects.toThrow('subject');
    expect(await nodes()).toMatch(
      /Running .*Waiting for the guest to join\..*subject is not this contract's/,
    );
    await join(await bidder.token(stack.account, uid), claim);
    expect(await nodes()).toContain('Waiting for its Node to be Ready');

    const [receipt] = bidder.guests.values();
    await bidder.report('onNetwork', receipt!, { kind: 'iroh', address: 'guest' });
    await eventually(async () => expect((await contract()).status.guest).toEqual({ network: 'iroh guest' }));
    await bus.send('ebb.v1.node-market.release', { claimUid: uid, reason: 'A test.' });
    await eventually(() => expect(bidder.guests.size).toBe(0));
    await stack.restart('node-market');
    await cluster.untilClaim({ phase: 'Released', releaseOverdue: true });
    await confirmRelease(bidder, receipt!);
    await eventually(async () => expect(await contract()).toBeUndefined());
    expect([bidder.booted, untrusted.booted, bidder.calls]).toEqual([1, 0, []]);
  });

  it("is not asked again, by any of the account's clusters, once its guest had another architecture", async () => {
    const bidder = await peer();
    await vouching.only(bidder.did);
    await rent();
    const { uid: claimUid } = (await cluster.untilClaim({ phase: 'Running' })).metadata;
    const [receipt] = bidder.guests.values();
    const report = async (role: string) =>
      bus.send('ebb.v1.node-market.unsupported-architecture', {
        claimUid,
        workloadToken: await bidder.token(stack.account, role),
        architecture: 'arm64',
      });
    await expect(report('another')).rejects.toMatchObject({ code: 'unauthorized' });
    await report(claimUid);
    expect(await stack.ebb('nodes', 'quiet')).toMatch(/Failed .*guest is arm64/);
    await confirmRelease(bidder, receipt!);
    await stack.restart('node-market');
    const other = await TestCluster.create(stack, 'quiet-too');
    await rent(other);
    await other.untilClaim({ phase: 'Declined', message: expect.stringContaining('was arm64') });
    expect(await stack.ebb('bidders')).toMatch(new RegExp(`${bidder.did} +excluded .*was arm64`));
    expect(bidder.booted).toBe(1);
    await other.delete();
  });
});

it('gives the reason when a bidder takes only keys that are in a DID document', async () => {
  const bidder = await peer('takes calls');
  const refusal = { error: 'InvalidRequest', message: 'record is missing a valid badge.blue signature' };
  bidder.before = (_, response) => (response.writeHead(400).end(JSON.stringify(refusal)), true);
  await vouching.only(bidder.did);
  await rent();
  await cluster.untilClaim({
    phase: 'Declined',
    message: expect.stringContaining('takes only keys that are in a DID document'),
  });
});

it("explains that the account's PDS is on no stream that a bidder follows", async () => {
  const relay = createServer((_, response) => response.writeHead(404).end('{"error":"RepoNotFound"}'));
  await listen(relay, { host: '127.0.0.1', port: 0 });
  try {
    const bidder = await peer({ follows: [`ws://127.0.0.1:${(relay.address() as any).port}`] });
    bidder.ignores.add(market.NSID.rfp);
    await vouching.only(bidder.did);
    await cluster.apply(pod('waits'));
    await eventually(async () => {
      const text = await stack.ebb('explain', 'quiet');
      expect(text).toContain('is on no stream that it follows');
    }, 90_000);
    await cluster.kubectl('delete', 'pod', 'waits');
  } finally {
    relay.close().closeAllConnections();
  }
}, 180_000);

it('deletes an accept that gets no receipt, and releases the guest if a receipt comes later', async () => {
  const bidder = await peer();
  bidder.ignores.add(market.NSID.accept);
  await vouching.only(bidder.did);
  await rent();
  await cluster.untilClaim({ phase: 'Pending', message: `Waiting for the receipt of ${bidder.did}.` });
  const accept = await reader.follow((await contract()).status.accept, market.Accepts);
  await eventually(
    () => expect(reader.follow(accept, market.Accepts)).rejects.toThrow('does not exist'),
    90_000,
  );
  await cluster.untilClaim({
    phase: 'Failed',
    teardown: 'Done',
    message: expect.stringContaining('no receipt'),
  });
  await confirmRelease(bidder, await bidder.boot(accept));
  // It would go on looking for ten minutes.
  await stack.dropFinalizers('computecontract', (await contract()).metadata);
}, 180_000);
