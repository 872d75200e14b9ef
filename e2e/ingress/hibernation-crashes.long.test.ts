import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { TestCluster } from '../support/cluster';
import { eventually, kill } from '../support/shell';
import { Stack } from '../support/stack';
import { Site, SLOW_TO_STOP, untilHibernated, wakesOf } from './hibernation-support';

const stack = await Stack.open();
let cluster: TestCluster;
let site: Site;

async function crash(name: string) {
  const pid = stack.folder.daemon(name).pid()!;
  await kill(pid);
  await eventually(async () => {
    expect(stack.folder.daemon(name).pid() ?? pid).not.toBe(pid);
    await cluster.status();
  });
}

beforeAll(async () => {
  cluster = await TestCluster.create(stack, 'crashes');
  site = await Site.deploy(cluster, { script: SLOW_TO_STOP });
  await site.expectHello();
});
afterAll(() => cluster.delete());

describe.each(['scaler', 'gateway'])('when the %s is killed', (name) => {
  it('a hibernation still ends with no node and no process', async () => {
    const wakes = await wakesOf(cluster);
    await stack.api.sleepCluster(cluster.name);
    await crash(name);
    await untilHibernated(cluster);
    await eventually(async () => expect(await cluster.guests()).toEqual([]));
    expect(await wakesOf(cluster)).toEqual(wakes);
  });

  it('a wake goes on, is recorded once, and rents one node', async () => {
    const { length } = await wakesOf(cluster);
    const rented = await cluster.rentedFor(async () => {
      const held = site.visit().then(
        ({ status }) => status,
        ({ code }) => code,
      );
      await eventually(async () => expect(await wakesOf(cluster)).toHaveLength(length + 1));
      await crash(name);
      // A held request is lost with the gateway that holds it.
      expect(await held).toBe(name === 'gateway' ? 'ECONNRESET' : 200);
      await cluster.untilClaim({ phase: 'Running' });
      await site.expectHello();
    });
    expect(rented).toHaveLength(1);
    expect(await wakesOf(cluster)).toHaveLength(length + 1);
  });
});
