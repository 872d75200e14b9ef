import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import * as tls from 'node:tls';
import { expect } from '@jest/globals';
import { createAuthority, issue } from '@ebbtide/pki';
import { ANNOTATIONS } from '@ebbtide/sdk';
import type { TestCluster } from '../support/cluster';
import { lane, topic } from '../support/lanes';
import { nodeDeployment, service } from '../support/node-pods';
import { eventually } from '../support/shell';
import type { Stack } from '../support/stack';
import { ask, untilAddress } from './two-tiers';

const ca = await createAuthority('sites');
const SERVER = `import http from 'node:http';
import net from 'node:net';
import tls from 'node:tls';
let written = 0;
http.createServer((request, response) => response.end(request.headers.written ? String(written) : 'http')).listen(8080);
tls.createServer(${JSON.stringify(await issue(ca, { hosts: ['site'], usage: 'server' }))}, (socket) => socket.end(socket.servername)).listen(8443);
net.createServer((socket) => {
  const flood = () => { while (written < 2 ** 28 && (written += 65536) && socket.write(Buffer.alloc(65536))); };
  socket.on('drain', flood).on('error', () => {});
  flood();
}).listen(9000);`;

const WEB = [
  { name: 'web', port: 80, targetPort: 8080 },
  { name: 'secure', port: 443, targetPort: 8443 },
];
const balanced = (name: string, ports: object[], spec = {}, annotations = {}) =>
  service(name, 'site', ports, { type: 'LoadBalancer', ...spec }, annotations);

const untilReason = (cluster: TestCluster, name: string, reason: string) =>
  eventually(async () =>
    expect((await cluster.get('service', name)).status.conditions).toMatchObject([{ reason }]),
  );

export function loadBalancerScenarios(stack: Stack) {
  const it = lane(stack, 'balanced', '--hold', '0');
  const shared = { host: '127.0.0.1', port: stack.network.port('shared-load-balancers') };
  topic('load balancers', () => {
    it('share one port for HTTP and TLS, by host name', async (cluster) => {
      await cluster.apply(balanced('site', WEB, {}, { [ANNOTATIONS.sharedPort]: 'true' }));
      const { host, port } = await untilAddress(cluster, 'site');
      expect([host, port]).toEqual([expect.stringMatching(/^site-\w{20}\.localhost$/), shared.port]);
      await eventually(async () =>
        expect(await ask(shared, { host })).toContain('No pod of this load balancer'),
      );
      await cluster.apply(nodeDeployment('site', 1, SERVER));
      await eventually(
        async () => expect(await ask(shared, { host: `${host}:${port}` })).toBe('http'),
        180_000,
      );
      const servername = `www.${host}`;
      expect(
        await text(tls.connect({ ...shared, servername, ca: ca.cert, checkServerIdentity: () => undefined })),
      ).toBe(servername);
      expect(await ask(shared, { host: 'other.localhost' })).toContain('No load balancer has this host name');
    });

    it('hold back a pod whose client reads slowly, and no other client', async (cluster) => {
      await cluster.apply(balanced('flood', [{ port: 9000 }]));
      const [address, { host }] = [await untilAddress(cluster, 'flood'), await untilAddress(cluster, 'site')];
      const slow = await eventually(async () => {
        const socket = connect(address);
        await once(socket, 'readable');
        expect(socket.readableLength).toBeGreaterThan(0);
        return socket;
      });
      await sleep(3_000);
      // The buffers of four sockets, and one window.
      expect(Number(await ask(shared, { host, written: '1' }))).toBeLessThan(2 ** 25);
      slow.destroy();
    });

    it('serve only the source ranges, and say what they do not carry', async (cluster) => {
      const ports = [WEB[0]!, { name: 'dns', port: 53, protocol: 'UDP' }];
      await cluster.apply(balanced('flood', ports, { loadBalancerSourceRanges: ['127.0.0.0/8'] }));
      await eventually(async () => expect(await ask(await untilAddress(cluster, 'flood'))).toBe('http'));
      expect(await cluster.kubectl('events', '--for=service/flood')).toContain('Port 53/UDP is not served.');
      const address = await untilAddress(cluster, 'flood');
      await cluster.apply(balanced('flood', ports, { loadBalancerSourceRanges: ['192.0.2.0/24'] }));
      await eventually(() => expect(ask(address)).rejects.toThrow(/ECONNRESET|hang up/));
      expect(await untilAddress(cluster, 'flood')).toEqual(address);
      await cluster.kubectl('delete', 'service/flood', 'deployment/site');
    });
  });
}

/** It takes the account's whole quota, so it runs when no other scenario does. */
export async function quotaScenario(cluster: TestCluster) {
  const names = ['a', 'b', 'c', 'd', 'e'];
  await cluster.apply(...names.map((name) => balanced(name, [{ port: 80 }])));
  const addresses = await Promise.all(names.map((name) => untilAddress(cluster, name)));
  expect(new Set(addresses.map(({ port }) => port)).size).toBe(5);
  await cluster.apply(balanced('f', [{ port: 80 }]));
  await untilReason(cluster, 'f', 'QuotaExceeded');
  await cluster.kubectl('patch', 'service', 'a', '-p', '{"spec":{"type":"ClusterIP"}}');
  await untilReason(cluster, 'f', 'EnsuredLoadBalancer');
  await cluster.delete();
  await eventually(async () => expect(await cluster.hosted('loadbalancers')).toEqual([]));
}
