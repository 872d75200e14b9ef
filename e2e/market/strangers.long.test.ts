import { afterAll, afterEach, beforeAll, describe, expect, it } from '@jest/globals';
import * as market from '@ebbtide/market';
import { generateKeyPair } from '@ebbtide/pki';
import { GatewayClient, LABELS, type Hardware, type NodeClaim } from '@ebbtide/sdk';
import { refusing, TestCluster } from '../support/cluster';
import { participant, readerOf } from '../support/market';
import { Peer, Vouching } from '../support/peer';
import { eventually } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const bus = await stack.connectBus();
const vouching = new Vouching(stack, await participant(stack, 'local'));
const peers: Peer[] = [];
const GIB = 2 ** 30;
const ours = { url: `http://${stack.network.address('node-market')}`, dialect: 'go' } as const;
let cluster: TestCluster;
let accounts = 0;

async function peer(...dialect: [habits: 'go' | 'deno', advertises?: 'go']) {
  const started = await Peer.start(stack, `stranger-${++accounts}`, ...dialect);
  peers.push(started);
  await vouching.only(...peers.map(({ did }) => did));
  return started;
}

async function rent(shape = 'small') {
  await eventually(async () => expect((await cluster.provision(bus, shape)).outcome).toBe('claimed'));
}

async function rented() {
  await rent();
  return cluster.untilClaim({ phase: 'Running' });
}

async function join(from: Peer, { metadata: { uid } }: NodeClaim, hardware?: Hardware) {
  const client = new GatewayClient({
    url: stack.env['EBB_URL']!,
    ca: stack.record.ca.cert,
    token: await from.token(stack.account, uid),
  });
  return client.join({ claimUid: uid, publicKey: generateKeyPair().publicKey, hardware });
}

async function release({ metadata }: NodeClaim) {
  await bus.send('ebb.v1.node-market.release', { claimUid: metadata.uid, reason: 'A test.' });
}

const contract = async () => (await cluster.hosted('computecontracts'))[0];

beforeAll(async () => {
  cluster = await TestCluster.create(stack, 'strangers', '--hold', '1h');
});
afterEach(async () => {
  for (const each of peers) each.before = () => false;
  await cluster.forgetClaims();
  for (const each of peers.splice(0)) await each.stop();
});
afterAll(async () => {
  await vouching.takeBack();
  await Promise.all([bus.close(), cluster.delete()]);
});

describe.each(['go', 'deno'] as const)(
  'a bidder of the %s dialect, none of whose pushes arrive',
  (dialect) => {
    it('is found by a vouch, wins, has its guest admitted, and gets the release', async () => {
      const bidder = await peer(dialect);
      const claim = await rented();
      expect(claim.status.bidder).toBe(bidder.did);
      expect(claim.status.nodeExpiry! * 1_000 - Date.parse(claim.metadata.creationTimestamp)).toBeCloseTo(
        86_400_000,
        -4,
      );
      expect((await join(bidder, claim)).node.name).toBe(claim.metadata.name);
      await release(claim);
      await cluster.untilClaim({ phase: 'Released' });
      expect([bidder.booted, bidder.guests.size]).toEqual([1, 0]);
    });
  },
);

describe("a bidder's events", () => {
  it('are found by their keys: where the guest is, its host keys, and its end', async () => {
    const bidder = await peer('go');
    await join(bidder, await rented());
    const [receipt] = bidder.guests.values();
    await bidder.report('onNetwork', receipt!, { kind: 'iroh', address: 'ticket' });
    await bidder.report('hostKeys', receipt!, { keys: [{ fingerprint: 'SHA256:x' }] });
    await eventually(async () =>
      expect((await contract()).status.guest).toEqual({ network: 'iroh ticket', hostKeys: ['SHA256:x'] }),
    );
    await bidder.report('terminated', receipt!, { reason: 'oom' });
    await cluster.untilClaim({ phase: 'Lost', teardown: 'Done', message: expect.stringContaining('oom') });
  });

  it('are taken from a push whatever their keys, and refused with a reason if anything is wrong', async () => {
    const bidder = await peer('deno', 'go');
    await rented();
    const other = await participant(stack, 'bidder-1');
    const [receipt] = bidder.guests.values();
    const push = (from: market.Participant, { uri, cid }: market.Ref, to = stack.account) =>
      from.call(to, ours, market.SubmitEvent, { uri, cid, record: {} });
    const event = await bidder.report('onNetwork', receipt!, { kind: 'https', address: 'there' });
    await push(bidder.self, event);
    await eventually(async () => expect((await contract()).status.guest).toEqual({ network: 'https there' }));

    const before = await contract();
    const end = (from: market.Participant) =>
      from.create(market.VmTerminations, 'end', { reason: 'oom' }, 'signed');
    const naming = (from: market.Participant, key: string, payload: market.Ref, signed?: 'signed') =>
      from.create(
        market.Events,
        key,
        { receipt: market.strongRef(receipt!), payload: market.strongRef(payload) },
        signed,
      );
    const [own, others] = [await end(bidder.self), await end(other)];
    const genuine = await naming(bidder.self, 'genuine', own, 'signed');
    const copied = await bidder.self.create(
      market.Events,
      'copied',
      (await naming(other, 'end', others, 'signed')).value,
    );
    await expect(push(bidder.self, await naming(bidder.self, 'unsigned', own))).rejects.toThrow(
      'no valid signature',
    );
    await expect(push(bidder.self, copied)).rejects.toThrow('no valid signature');
    await expect(push(bidder.self, await naming(bidder.self, 'borrowed', others, 'signed'))).rejects.toThrow(
      'in another repository',
    );
    await expect(push(other, await naming(other, 'end', others, 'signed'))).rejects.toThrow(
      "another bidder's receipt",
    );
    await expect(push(other, genuine)).rejects.toThrow('must be the author');
    await expect(push(bidder.self, genuine, other.did)).rejects.toThrow('aud must name this server');
    await expect(push(bidder.self, { ...genuine, cid: event.cid })).rejects.toThrow(
      'not the version that was named',
    );
    await expect(
      push(bidder.self, await bidder.self.create(market.Events, 'malformed', {} as any)),
    ).rejects.toThrow('is malformed');
    await expect(
      bidder.self.call(stack.account, ours, market.SubmitEvent, { ...event, record: 'x'.repeat(70_000) }),
    ).rejects.toMatchObject({ status: 413 });
    const stray = await bidder.self.create(
      market.Bids,
      'stray',
      { rfp: market.strongRef(event), payload: market.strongRef(own) },
      'signed',
    );
    await expect(
      bidder.self.call(stack.account, ours, market.SubmitBid, { ...stray, record: {} }),
    ).rejects.toThrow('does not refer to an open RFP');
    expect(await contract()).toEqual(before);
  });
});

describe('choosing a bid', () => {
  it('records a priced bid, and skips it', async () => {
    const bidder = await peer('go');
    bidder.terms = { $type: market.NSID.pricedTerms, cost: 4, currency: 'USDC', frequency: 'monthly' };
    await rent();
    const reason = expect.stringContaining('has a price (4 USDC monthly)');
    await cluster.untilClaim({
      phase: 'Declined',
      message: reason,
      passedOver: [
        { bidder: bidder.did, kind: 'priced', reason, bid: expect.stringContaining('market.bid/') },
      ],
    });
    expect(bidder.calls).toEqual(['submitRfp']);
    expect(await stack.ebb('nodes', 'strangers', '-o', 'wide')).toContain(
      `passed over ${bidder.did}: its bid has a price`,
    );
  });

  it("waits for no bidder that answers endlessly or never, and lets no loser's token in", async () => {
    const [silent, endless, sound] = [await peer('go'), await peer('go'), await peer('deno', 'go')];
    const open = new Set();
    silent.before = (_, response) => (open.add(response.on('close', () => open.delete(response))), true);
    endless.before = (procedure, response) => (response.write('{"ok":'), silent.before(procedure, response));
    const claim = await rented();
    expect([claim.status.bidder, open.size]).toEqual([sound.did, 2]);
    await expect(join(silent, claim)).rejects.toMatchObject({ code: 'unauthorized' });
    expect((await cluster.lastClaim()).status.key).toBeUndefined();
  });
});

describe('a bidder that delivers less than was asked', () => {
  it('has its guest refused and released, and is not asked for that shape again', async () => {
    const bidder = await peer('deno', 'go');
    const said = 'delivered 2 CPU and 2048Mi, and 2 CPU and 4096Mi were asked for';
    await expect(join(bidder, await rented(), { cpu: 2_000, memory: 2 * GIB })).rejects.toThrow(said);
    await cluster.untilClaim({ phase: 'Failed', teardown: 'Done', message: expect.stringContaining(said) });
    expect(bidder.guests.size).toBe(0);
    await rent();
    const { status } = await cluster.untilClaim({
      phase: 'Declined',
      message: expect.stringContaining('delivered less than a small'),
    });
    expect([status.records, bidder.booted]).toEqual([undefined, 1]);
    expect(await stack.ebb('bidders')).toMatch(new RegExp(`${bidder.did} +excluded .*delivered less`));
  });
});

describe('a receipt that ends the guest sooner than was asked', () => {
  it.each([
    [3_600, 'Running'],
    [30, 'Failed'],
  ])('in %d seconds makes the NodeClaim %s', async (seconds, phase) => {
    const end = Math.floor(Date.now() / 1_000) + seconds;
    (await peer('deno', 'go')).promises = { expiresAt: new Date(end * 1_000).toISOString() };
    await rent();
    await cluster.untilClaim({
      phase,
      ...(phase === 'Running' ? { nodeExpiry: end } : { message: expect.stringContaining('too soon') }),
    });
  });
});

describe('a bidder that was passed over', () => {
  it('had no guest admitted without a receipt, and releases one whose receipt comes after the NodeClaim has ended', async () => {
    const bidder = await peer('deno', 'go');
    const refuse = Promise.withResolvers<undefined>();
    bidder.before = async (procedure, response) => {
      if (procedure !== 'submitAccept') return false;
      if (bidder.calls.length === 2) response.destroy();
      else await refuse.promise.then(() => response.writeHead(409).end());
      return true;
    };
    await rent();
    const claim = await cluster.untilClaim({ bidder: bidder.did });
    const accept = await readerOf(stack).follow((await contract()).status.accept, market.Accepts);
    await expect(join(bidder, claim)).rejects.toThrow('no receipt yet');
    refuse.resolve(undefined);
    expect(
      (await cluster.untilClaim({ phase: 'Failed', teardown: 'Done' })).status.releaseOverdue,
    ).toBeUndefined();
    await bidder.boot(accept);
    await eventually(() => expect([bidder.booted, bidder.guests.size]).toEqual([1, 0]));
    // It would go on looking for ten minutes.
    await stack.dropFinalizers('computecontract', (await contract()).metadata);
  });
});

describe("an account's sign-in", () => {
  it('outlasts its deletion until the guest is released', async () => {
    const bidder = await peer('deno', 'go');
    const claim = await rented();
    const secrets = async () =>
      (await stack.hostingJson('secrets', '-n', claim.metadata.namespace, '-l', `${LABELS.purpose}=account`))
        .items;
    await stack.hosting('delete', 'secret', '-n', claim.metadata.namespace, 'atproto', '--wait=false');
    try {
      await release(claim);
      await eventually(async () => expect([bidder.guests.size, await secrets()]).toEqual([0, []]));
    } finally {
      await stack.api.signIn({
        account: stack.account,
        appPassword: stack.record.accounts['local']!.appPassword,
      });
    }
  });
});

describe('a bidder that boots a guest for every accept', () => {
  it("has one guest, though node-market is killed between each step's write and its record", async () => {
    const bidder = await peer('deno', 'go');
    const allowed = "int(oldObject.metadata.?annotations.?allowed.orValue('0'))";
    const reached = '(has(object.metadata.finalizers) ? object.?status.?steps.orValue([]).size() : 5)';
    const policy = refusing(
      'hold-steps',
      { operations: ['UPDATE'], resources: ['computecontracts', 'computecontracts/status'] },
      {
        expression: `${reached} <= ${allowed}`,
        messageExpression: `'held before step ' + string(${reached})`,
      },
      { matchLabels: { [LABELS.clusterId]: cluster.id } },
    );
    const probe = refusing(
      'probe',
      { operations: ['CREATE'], resources: ['limitranges'] },
      { expression: 'false' },
    );
    await stack.applyToHosting(...policy, ...probe);
    try {
      const limitRange = { apiVersion: 'v1', kind: 'LimitRange', metadata: { generateName: 'probe-' } };
      await eventually(() => expect(stack.tryInHosting(limitRange)).rejects.toThrow('probe'));
      let said = stack.followLog('node-market');
      await rent();
      for (const step of [1, 2, 3, 4, 5]) {
        if (step === 5) await release(await cluster.untilClaim({ phase: 'Running' }));
        await eventually(() => expect(said()).toContain(`held before step ${step}`));
        expect(bidder.guests.size).toBe(step === 4 ? 1 : 0);
        await stack.restart('node-market');
        said = stack.followLog('node-market');
        const { namespace, name } = (await contract()).metadata;
        await stack.hosting(
          'annotate',
          '--overwrite',
          'computecontract',
          '-n',
          namespace,
          name,
          `allowed=${step}`,
        );
      }
      await cluster.untilClaim({ phase: 'Released' });
      expect([bidder.booted, bidder.guests.size]).toEqual([1, 0]);
    } finally {
      await stack.hosting('delete', 'validatingadmissionpolicies,validatingadmissionpolicybindings', '--all');
    }
  });

  it('has both released if a call that was not answered boots one after all', async () => {
    const bidder = await peer('deno', 'go');
    bidder.before = (procedure, response) =>
      procedure === 'submitAccept' && bidder.calls.length === 2 && (response.destroy(), true);
    await rented();
    await bidder.boot((await contract()).status.accept);
    await cluster.untilClaim({
      phase: 'Failed',
      teardown: 'Done',
      message: expect.stringContaining('more than one guest'),
    });
    expect([bidder.booted, bidder.guests.size]).toEqual([2, 0]);
  });

  it('is not asked again when its contract is removed by force', async () => {
    const bidder = await peer('deno', 'go');
    await rented();
    const { metadata, status } = await contract();
    await stack.removeByForce('computecontract', metadata);
    await eventually(async () =>
      expect((await contract()).status).toMatchObject({ phase: 'Active', receipt: status.receipt }),
    );
    expect(bidder.calls).toEqual(['submitRfp', 'submitAccept']);
  });

  it('releases the guest of a NodeClaim that vanished before its node joined', async () => {
    const bidder = await peer('deno', 'go');
    await stack.removeByForce('nodeclaim', (await rented()).metadata);
    await eventually(async () =>
      expect(await cluster.hosted('nodeclaims,infras,computecontracts')).toEqual([]),
    );
    expect([bidder.booted, bidder.guests.size]).toEqual([1, 0]);
  });
});

describe('a bidder that confirms no release', () => {
  it("holds up no cluster's deletion, and is still asked afterwards", async () => {
    const bidder = await peer('deno', 'go');
    const brief = await TestCluster.create(stack, 'brief', '--hold', '1h');
    await eventually(() => brief.provision(bus, 'small'));
    await brief.untilClaim({ phase: 'Running' });
    bidder.before = (_, response) => (response.writeHead(503).end(), true);
    await brief.delete();
    expect([bidder.guests.size, (await brief.hosted('computecontracts')).length]).toEqual([1, 1]);
    bidder.before = () => false;
    await eventually(async () => expect(await brief.hosted('ebbtide')).toEqual([]));
    expect(bidder.guests.size).toBe(0);
  });
});
