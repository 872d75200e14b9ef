import { afterAll, beforeAll, expect, it } from '@jest/globals';
import * as market from '@ebbtide/market';
import { timeOfStep } from '@ebbtide/sdk';
import { budget, deployment, TestCluster } from '../support/cluster';
import { readerOf } from '../support/market';
import { eventually } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
let free: TestCluster;
let guarded: TestCluster;

const reasons = async (cluster: TestCluster) =>
  (await cluster.get('events')).items.map(({ reason }: any) => reason);
const firstEnded = (cluster: TestCluster) =>
  eventually(async () => {
    const claims = await cluster.claims();
    expect(claims[0]!.status.teardown).toBe('Done');
    return claims;
  });

// Both nodes live out their two minutes at the same time.
beforeAll(async () => {
  const create = (name: string) =>
    TestCluster.create(stack, name, '--hold', '0', '--max-nodes', '1', '--node-lifetime', '2m');
  [free, guarded] = await Promise.all([create('free'), create('guarded')]);
  // A successor makes up for a budget of one, and not for a budget of two.
  await guarded.apply(budget('app', 'app', 2), deployment('app', 1));
  await free.apply(budget('app', 'app', 1), deployment('app', 1));
});
afterAll(() => Promise.all([free.delete(), guarded.delete()]));

it('asks the bidder for the lifetime, and shows the expiry on the claim and the cluster', async () => {
  const { spec, status } = await free.untilClaim({ phase: 'Running' });
  const vm = await readerOf(stack).find(
    stack.account,
    market.Vms,
    market.parseAtUri(status.records![0]!).rkey,
  );
  expect(vm!.value.expiresAt).toBe(spec.expiresAt);
  expect(status.nodeExpiry).toBe(Math.floor(Date.parse(spec.expiresAt!) / 1_000));
  await eventually(async () =>
    expect((await stack.api.getCluster('free')).status.nodeExpiry).toBe(status.nodeExpiry),
  );
  expect(await stack.ebb('nodes', 'free')).toMatch(
    /EXPIRES[^]*free-node1 +small +Running +did:\S+ +\d+s +\d+s /,
  );
});

it('has the successor Ready, one past the cap, before the old node drains', async () => {
  const [old, next] = await firstEnded(free);
  expect(old!.status).toMatchObject({ phase: 'Released', drain: { mode: 'Evict' } });
  expect(next!.spec.replaces).toEqual(['free-node1']);
  // The scaler and node-market each see the Node become Ready for themselves.
  expect(timeOfStep(next!.status, 'ready')! - Date.parse(old!.status.drain!.since)).toBeLessThan(1_000);
  expect(Date.parse(old!.status.endedAt!)).toBeLessThan(old!.status.nodeExpiry! * 1_000);
  await eventually(async () =>
    expect((await free.get('pods')).items).toMatchObject([
      { spec: { nodeName: 'free-node2' }, status: { phase: 'Running' } },
    ]),
  );
  expect(await reasons(free)).not.toContain('ExpiryDeadline');
});

it('keeps a disruption budget until the deadline, and then overrides it with an Event', async () => {
  const [old] = await firstEnded(guarded);
  expect(old!.status).toMatchObject({ phase: 'Released', drain: { mode: 'Deadline' } });
  expect(await reasons(guarded)).toEqual(expect.arrayContaining(['Draining', 'ExpiryDeadline']));
  await eventually(async () =>
    expect((await guarded.get('pods')).items).toMatchObject([
      { spec: { nodeName: 'guarded-node2' }, status: { phase: 'Running' } },
    ]),
  );
});
