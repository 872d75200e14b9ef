import { afterAll, expect, it } from '@jest/globals';
import { pod, TestCluster } from '../support/cluster';
import { ingress, path, visit } from '../support/ingress';
import { service } from '../support/node-pods';
import { eventually, sh } from '../support/shell';
import { SingleHost } from '../support/single-host';
import { EBB, Stack } from '../support/stack';

const outside = await Stack.open();
const { network } = outside;
const listeners = { host: network.bridgeAddress, http: network.bidderPort(4), https: network.bidderPort(7) };
const host = await SingleHost.start(outside, EBB, {
  EBBTIDE_INGRESS_DOMAIN: 'single.localhost',
  EBBTIDE_INGRESS_LISTEN: `${listeners.host}:${listeners.http}`,
  EBBTIDE_INGRESS_TLS_LISTEN: `${listeners.host}:${listeners.https}`,
});
afterAll(() => host.remove());

it("serves an outside account with an outside bidder's node, and keeps the node through a restart", async () => {
  await expect(sh('ebb', ['token', host.account], { env: host.env, input: 'wrong\n' })).rejects.toThrow(
    'That app password is wrong',
  );
  const cluster = await TestCluster.create(host, 'single');
  await cluster.apply(
    pod('app', { script: 'echo hello | tee /tmp/index.html; httpd -p 8080 -h /tmp' }),
    service('app', 'app', [{ port: 80, targetPort: 8080 }]),
    ingress('app', [path('/', 'app')]),
  );
  await cluster.untilReady('app');
  const guests = await outside.guests();
  expect(guests).toHaveLength(1);
  const ports = { ...listeners, ca: host.ca };
  const url = (await cluster.get('ingress', 'app')).metadata.annotations['ebbtide.dev/url'];
  expect(url).toMatch(new RegExp(`^https://app-\\w+\\.single\\.localhost:${ports.https}$`));
  expect(await visit(ports, url)).toMatchObject({ status: 200, body: 'hello\n' });

  await host.restartWith(EBB);
  await eventually(async () => expect(await cluster.kubectl('logs', 'app')).toBe('hello\n'));
  expect(await outside.guests()).toEqual(guests);
  expect(await visit(ports, url)).toMatchObject({ status: 200, body: 'hello\n' });

  await host.ebb('local', 'down', '--dir', host.dir);
  expect(await outside.guests()).toEqual([]);
});
