import { randomUUID } from 'node:crypto';
import { afterAll, afterEach, beforeAll, describe, expect, it } from '@jest/globals';
import * as market from '@ebbtide/market';
import { pod, TestCluster } from './support/cluster';
import { interceptBidder, participant, readerOf, type Intercept } from './support/market';
import { eventually } from './support/shell';
import { Stack } from './support/stack';

const stack = await Stack.open();
const reader = readerOf(stack);
const [first, second] = [1, 2].map((number) => stack.record.accounts[`bidder-${number}`]!.did);
const restores: (() => Promise<void>)[] = [];
let cluster: TestCluster;

const ok = (body: object = {}) => ({ status: 200, body: { ok: true, ...body } });
const decline: Intercept = async () => ok({ declined: { kind: 'capacity', reason: 'closed for the test' } });
const lastClaim = async () => (await cluster.claims()).at(-1)!;
const killNodeMarket = () => process.kill(stack.folder.daemon('node-market').pid()!, 'SIGKILL');

async function intercept(one: Intercept, two: Intercept) {
  restores.push(await interceptBidder(stack, 1, one), await interceptBidder(stack, 2, two));
}

async function removePod() {
  await cluster.kubectl('delete', 'pod', 'app');
  await cluster.untilNoNodes();
}

beforeAll(async () => {
  cluster = await TestCluster.create(stack, 'faults', '--hold', '0');
});
afterEach(async () => {
  for (const restore of restores.splice(0)) await restore();
  await cluster.kubectl('delete', 'pods', '--all');
});
afterAll(() => cluster.delete());

describe('when node-market is killed', () => {
  it('before and after each call to the bidder, exactly one guest results, and it ends', async () => {
    const calls: string[] = [];
    await intercept(async ({ procedure, forward }) => {
      const attempt = calls.filter((call) => call === procedure).length;
      calls.push(procedure);
      const answer = attempt === 0 ? ok() : await forward();
      if (attempt < 2) killNodeMarket();
      return answer;
    }, decline);
    await cluster.apply(pod('app'));
    await cluster.untilReady('app');
    expect(await cluster.guests()).toHaveLength(1);
    await removePod();
    expect(await cluster.claims()).toMatchObject([{ status: { phase: 'Released' } }]);
    // The second accept got through, so the successor found its receipt and did not ask a third time.
    expect(calls.filter((call) => call === 'submitAccept')).toHaveLength(2);
    expect(calls.filter((call) => call === 'submitEvent').length).toBeGreaterThanOrEqual(3);
  });

  it('while a bidder that boots a guest for every call takes its accept, it is not asked again', async () => {
    const bidder = await participant(stack, 'bidder-1');
    const guests = new Set<string>();
    let booted = 0;
    await intercept(async ({ procedure, body, forward }) => {
      if (procedure === 'submitRfp') return forward();
      if (procedure === 'submitEvent') return (guests.delete(body.record.receipt.uri), ok());
      const accept = await reader.follow({ uri: body.acceptUri, cid: body.acceptCid }, market.Accepts);
      const { rfp, bid } = accept.value;
      const fields = {
        $type: market.NSID.receipt,
        createdAt: new Date().toISOString(),
        rfp,
        bid,
        accept: market.strongRef(accept),
        payload: null,
      };
      const cid = market.receiptBinding(fields, accept.value, stack.account);
      const receipt = await bidder.create(market.Receipts, randomUUID(), { ...fields, cid }, 'signed');
      guests.add(receipt.uri);
      if (++booted === 1) killNodeMarket();
      return { status: 200, body: market.plainRef(receipt) };
    }, decline);
    await cluster.apply(pod('app'));
    await eventually(async () => expect((await lastClaim()).status.phase).toBe('Running'));
    expect(guests.size).toBe(1);
    await removePod();
    expect([booted, guests.size]).toEqual([1, 0]);
  });
});

describe('a bidder', () => {
  it('that bids first and refuses the accept loses the work to another, and keeps no accept or grant', async () => {
    const refused = Promise.withResolvers<string>();
    await intercept(
      async ({ procedure, body, forward }) => {
        if (procedure !== 'submitAccept') return forward();
        refused.resolve(body.acceptUri);
        return { status: 409, body: { error: 'CapacityExceeded', message: 'full' } };
      },
      ({ forward }) => refused.promise.then(forward),
    );
    const before = (await cluster.claims()).length;
    await cluster.apply(pod('app'));
    await cluster.untilReady('app');
    expect((await cluster.claims()).slice(before)).toMatchObject([
      { status: { phase: 'Running', bidder: second } },
    ]);
    const uri = await refused.promise;
    expect(await reader.find(stack.account, market.Accepts, market.parseAtUri(uri).rkey)).toBeUndefined();
    expect(await reader.find(stack.account, market.RbacGrants, market.rbacKey(uri))).toBeUndefined();
    await removePod();
  });

  it('that does not confirm a release is asked until it does, and is reported meanwhile', async () => {
    let confirms = false;
    await intercept(
      ({ procedure, forward }) =>
        procedure === 'submitEvent' && !confirms ? Promise.resolve({ status: 500, body: {} }) : forward(),
      decline,
    );
    await cluster.apply(pod('app'));
    await cluster.untilReady('app');
    await cluster.kubectl('delete', 'pod', 'app');
    await eventually(async () =>
      expect(await stack.ebb('nodes', 'faults')).toMatch(/Draining .* has not confirmed/),
    );
    expect(await cluster.guests()).toMatchObject([{ bidder: first }]);
    confirms = true;
    await cluster.untilNoNodes();
  });
});

describe('when nobody bids', () => {
  it('renting backs off and says why, until a node joins', async () => {
    let open = false;
    await intercept((call) => (open ? call.forward() : decline(call)), decline);
    const conditions = async () => (await stack.api.getCluster('faults')).status.conditions!;
    await cluster.apply(pod('app'));
    await eventually(async () =>
      expect(await conditions()).toContainEqual(
        expect.objectContaining({
          type: 'NodeProvisionBackoff',
          reason: 'MarketProvisionsFailing',
          message: expect.stringMatching(/nothing: [2-9]\. The next attempt.*closed for the test/),
        }),
      ),
    );
    const [one, two] = (await cluster.claims()).filter(({ status }) => status.phase === 'Declined');
    expect(Date.parse(two!.status.steps![0]!.at) - Date.parse(one!.status.endedAt!)).toBeGreaterThanOrEqual(
      2_000,
    );
    open = true;
    await cluster.untilReady('app');
    await eventually(async () =>
      expect((await conditions()).map(({ type }) => type)).toEqual(['TenantBootstrapped']),
    );
    await removePod();
  });
});

describe('by hand', () => {
  it('a claim is deleted while its guest boots, and the guest ends', async () => {
    const booted = Promise.withResolvers<any>();
    const deleted = Promise.withResolvers<undefined>();
    let accepts = 0;
    await intercept(async ({ procedure, forward }) => {
      const answer = await forward();
      if (procedure !== 'submitAccept' || ++accepts > 1) return answer;
      booted.resolve((await cluster.guests())[0]);
      return deleted.promise.then(() => answer);
    }, decline);
    await cluster.apply(pod('app'));
    const guest = await booted.promise;
    const { metadata } = await lastClaim();
    expect(guest.role).toContain(metadata.uid);
    await stack.hosting('delete', 'nodeclaim', '-n', metadata.namespace, metadata.name, '--wait=false');
    deleted.resolve(undefined);
    await eventually(async () => expect(await stack.ebbJson('local', 'guests')).not.toContainEqual(guest));
    await cluster.kubectl('delete', 'pod', 'app', '--ignore-not-found');
    await cluster.untilNoNodes();
  });

  it("a released claim's Node is made again, and is deleted again", async () => {
    await cluster.apply({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'faults-node1' } });
    await eventually(async () => expect((await cluster.get('nodes')).items).toEqual([]));
  });
});
