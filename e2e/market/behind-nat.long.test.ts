import { join } from 'node:path';
import * as market from '@ebbtide/market';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { pod, TestCluster } from '../support/cluster';
import { HomeProvider } from '../support/home-provider';
import { participant, readerOf } from '../support/market';
import { Vouching } from '../support/peer';
import { asRoot, eventually } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const reader = readerOf(stack);
const home = await HomeProvider.create(stack);
const vouching = new Vouching(stack, await participant(stack, 'local'));
let cluster: TestCluster;

const terminations = async () =>
  (await reader.list(home.did, market.VmTerminations)).map(({ value }) => value.reason);

async function runPod(name: string) {
  await cluster.apply(pod(name, { script: 'echo at home' }));
  await cluster.untilReady(name).catch(async (error: Error) => {
    throw new Error(`${error.message}\n${await stack.ebb('explain', cluster.name)}\n${home.log}`);
  });
  expect(await cluster.kubectl('logs', name)).toBe('at home\n');
  expect((await cluster.lastClaim()).status.bidder).toBe(home.did);
  expect(home.guests()).toHaveLength(1);
}

async function untilTakenBack() {
  await cluster.untilClaim({ phase: 'Released', teardown: 'Done' });
  await eventually(() => expect(home.guests()).toEqual([]));
}

beforeAll(async () => {
  await home.openNetwork();
  await home.start();
  await vouching.only(home.did);
  cluster = await TestCluster.create(stack, 'behind-nat', '--hold', '0');
});
afterAll(async () => {
  try {
    await cluster?.delete();
    await vouching.takeBack();
  } finally {
    await home.remove();
  }
});

describe('a bidder behind a NAT', () => {
  it('offers no endpoint, and listens only on the bridge of its guests', async () => {
    const { value: offering } = (await reader.find(home.did, market.Offerings, 'self'))!;
    expect(offering).toMatchObject({ endpoints: [], follows: ['pds'] });
    expect(offering).not.toHaveProperty('endpointUrl');
    const pid = (await asRoot('cat', join(home.stateDir, 'lock'))).trim();
    const sockets = (await home.inside('ss', '-Hltunp'))
      .split('\n')
      .filter((line) => line.includes(`pid=${pid},`));
    expect(sockets).toEqual([expect.stringMatching(/ 10\.214\.\d+\.1:8470 /)]);
  });

  it('serves a node that runs a pod, and takes it back', async () => {
    await runPod('first');
    await cluster.kubectl('delete', 'pod', 'first');
    await untilTakenBack();
    expect(await terminations()).toEqual(['deleted_on_request']);
    expect(home.log).not.toMatch(/"level":[45]0/);
  });

  it('keeps a guest when it is killed, and ends it for a release that was written meanwhile', async () => {
    await runPod('second');
    const guests = home.guests();
    await home.kill();
    await home.start();
    expect(home.log).toMatch(/"cursor":\d+,"msg":"Following a stream"/);
    expect(await cluster.kubectl('exec', 'second', '--', 'echo', 'still here')).toBe('still here\n');
    expect(home.guests()).toEqual(guests);

    await home.kill();
    const releases = async () =>
      (await reader.list(stack.account, market.Events)).filter(
        ({ value }) => market.authorOf(value.receipt) === home.did,
      );
    await cluster.kubectl('delete', 'pod', 'second');
    await eventually(async () => expect(await releases()).toHaveLength(2));
    expect(home.guests()).toEqual(guests);
    await home.start();
    await untilTakenBack();
    await eventually(async () => expect(await terminations()).toHaveLength(2));
    expect(await reader.list(home.did, market.Receipts)).toHaveLength(2);
  });
});
