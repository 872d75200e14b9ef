import { join } from 'node:path';
import { afterAll, expect, it } from '@jest/globals';
import { releasedCheckout } from '@ebbtide/testbed';
import { ROOT } from '../support/shell';
import { SingleHost } from '../support/single-host';
import { EBB, Stack } from '../support/stack';
import { releasedClients } from './released-clients';
import { releasedSdkOf, type Site } from './site';
import { upgradeUnderLoad } from './under-load';

const release = await releasedCheckout(ROOT);
const host = await SingleHost.start(await Stack.open(), join(release, 'bin/ebb'));
afterAll(() => host.remove());

const site: Site = { installation: host, release, upgrade: () => host.restartWith(EBB) };

upgradeUnderLoad(site);
releasedClients(site);

it("answers the released SDK's commands over NATS", async () => {
  const { sdk, api } = await releasedSdkOf(site);
  const cluster = sdk.refOf(await api.getCluster('awake'));
  const bus = await sdk.Bus.connect({
    url: `nats://${host.network.address('nats')}`,
    token: host.record.secrets.nats,
  });
  try {
    const nodes = [expect.anything(), expect.anything()];
    expect(await bus.send('ebb.v1.scaler.explain', { cluster })).toMatchObject({ explanation: { nodes } });
    expect(await bus.send('ebb.v1.cloud-controller.snapshot', { cluster })).toHaveProperty('snapshot');
    expect(await bus.send('ebb.v1.secrets.history', { cluster, secret: { path: 'db' } })).toMatchObject({
      versions: [{ version: 1 }, { version: 2 }],
    });
    const stale = { cluster, after: 0, shapes: ['small'], reason: 'A test.' };
    expect(await bus.send('ebb.v1.node-market.provision', stale)).toMatchObject({ outcome: 'stale' });
  } finally {
    await bus.close();
  }
});
