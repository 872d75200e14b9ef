import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, describe, expect, it } from '@jest/globals';
import * as market from '@ebbtide/market';
import { pod, TestCluster } from '../support/cluster';
import { interceptBidder, readerOf, type Intercept } from '../support/market';
import { eventually } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const reader = readerOf(stack);
const [first, second] = [1, 2].map((number) => stack.record.accounts[`bidder-${number}`]!.did);
const restores: (() => Promise<void>)[] = [];
let cluster: TestCluster;

const ok = (body: object = {}) => ({ status: 200, body: { ok: true, ...body } });
const decline: Intercept = async () => ok({ declined: { kind: 'capacity', reason: 'closed for the test' } });

const killNodeMarket = () => process.kill(stack.folder.daemon('node-market').pid()!, 'SIGKILL');

async function intercept(one: Intercept, two: Intercept) {
  restores.push(await interceptBidder(stack, 1, one), await interceptBidder(stack, 2, two));
}

async function endIntercepts() {
  for (const restore of restores.splice(0)) await restore();
}

/** A teardown is done after the release's time-out too, but its bidder is then excluded until it confirms. */
async function untilReleased() {
  await cluster.untilNoNodes();
  await eventually(async () => {
    expect(await cluster.hosted('computecontracts')).toEqual([]);
    expect((await cluster.claims()).filter(({ status }) => status.releaseOverdue)).toEqual([]);
  });
}

async function removePod() {
  await cluster.kubectl('delete', 'pod', 'app');
  await untilReleased();
}

beforeAll(async () => {
  cluster = await TestCluster.create(stack, 'faults', '--hold', '0');
});
afterEach(async () => {
  await endIntercepts();
  if ((await cluster.hosted('clusters')).length > 0) await cluster.kubectl('delete', 'pods', '--all');
});
afterAll(() => stack.tryEbb(['cluster', 'delete', 'faults', '--wait']));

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
    // It sends the release a third time only if it has not yet read that the guest is gone.
    expect(calls.filter((call) => call === 'submitEvent').length).toBeGreaterThanOrEqual(2);
  });
});

describe('a bidder', () => {
  it('whose nodes have joined and stayed wins over a newcomer that bids sooner', async () => {
    const newcomerBid = Promise.withResolvers<undefined>();
    await intercept(
      ({ forward }) => newcomerBid.promise.then(() => sleep(200)).then(forward),
      ({ forward }) => forward().finally(() => newcomerBid.resolve(undefined)),
    );
    await cluster.apply(pod('app'));
    expect((await cluster.untilClaim({ phase: 'Running' })).status.bidder).toBe(first);
    await removePod();
  });
  it('that is preferred, bids and refuses the accept loses the work to another, and keeps no accept or grant', async () => {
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
      { status: { phase: 'Running', bidder: second, passedOver: [{ bidder: first, kind: 'refused' }] } },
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
    await eventually(async () => expect(await stack.ebb('nodes', 'faults')).toMatch(/has not confirmed/));
    expect(await cluster.guests()).toMatchObject([{ bidder: first }]);
    expect((await cluster.get('nodes')).items).toEqual([]);
    expect(await stack.ebb('bidders')).toMatch(new RegExp(`${first} +excluded .* not confirmed the release`));
    await stack.restart('node-market');
    confirms = true;
    await eventually(async () => expect(await stack.ebb('nodes', 'faults')).not.toMatch(/has not confirmed/));
    await untilReleased();
  });

  it('that has moved since it bid gets the release at its new address', async () => {
    await intercept(({ forward }) => forward(), decline);
    await cluster.apply(pod('app'));
    await cluster.untilReady('app');
    await endIntercepts();
    expect(await cluster.guests()).toMatchObject([{ bidder: first }]);
    await removePod();
    expect(await cluster.guests()).toEqual([]);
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
          message: expect.stringMatching(/failed in a row: [2-9]\. The next attempt.*closed for the test/),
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
  it('a NodeClaim is deleted while its guest boots, and the guest ends', async () => {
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
    const { metadata } = await cluster.lastClaim();
    expect(guest.role).toContain(metadata.uid);
    await stack.hosting('delete', 'nodeclaim', '-n', metadata.namespace, metadata.name, '--wait=false');
    deleted.resolve(undefined);
    await eventually(async () => expect(await stack.ebbJson('local', 'guests')).not.toContainEqual(guest));
    await cluster.kubectl('delete', 'pod', 'app', '--ignore-not-found');
    await untilReleased();
  });

  it("a released NodeClaim's Node is recreated, and is deleted again", async () => {
    await cluster.apply({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'faults-node1' } });
    await eventually(async () => expect((await cluster.get('nodes')).items).toEqual([]), 10_000);
  });

  it('the cluster is deleted while its guest boots, and the guest ends', async () => {
    const booted = Promise.withResolvers<any>();
    await intercept(async ({ procedure, forward }) => {
      const answer = await forward();
      if (procedure !== 'submitAccept') return answer;
      booted.resolve((await cluster.guests())[0]);
      await stack.api.deleteCluster('faults');
      await eventually(async () =>
        expect((await cluster.hosted('computecontracts'))[0].metadata.deletionTimestamp).toBeDefined(),
      );
      return answer;
    }, decline);
    await cluster.apply(pod('app'));
    const guest = await booted.promise;
    expect(guest.role).toMatch(/^node-/);
    await eventually(async () => expect(await cluster.hosted('ebbtide')).toEqual([]));
    expect(await stack.ebbJson('local', 'guests')).not.toContainEqual(guest);
  });
});
