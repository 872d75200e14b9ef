import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { KubeClient, loadKubeconfig } from '@ebbtide/controller-kit';
import { StoredSecret } from '@ebbtide/hosting';
import { readRecord, StackNetwork } from '@ebbtide/local-stack';
import { issue } from '@ebbtide/pki';
import { PinnedProcess } from '@ebbtide/processes';
import { addressesOfSlot, NodeClaims } from '@ebbtide/sdk';
import { say } from '@ebbtide/toolchain';
import { TunnelClient } from '@ebbtide/tunnel';
import { residentOf } from '../control-plane/processes';
import type { Rig } from '../control-plane/rig';
import { printLine, size } from '../figures';
import { until } from '../until';

const [CLUSTERS, NODES] = [100, 10];
const NAMESPACE = 'default';
/** For V8 to give back what it has freed. */
const SETTLE_MS = 45_000;

/** The gateway's memory with 1,000 idle tunnels. Their claims have no guests, so node-market stands still meanwhile. */
export async function tunnels(rig: Rig): Promise<void> {
  const api = new KubeClient(loadKubeconfig(rig.session.hostKubeconfig));
  const network = new StackNetwork(readRecord(rig.stack).block);
  const keys = await new StoredSecret<Record<'tunnelCaCert' | 'tunnelCaKey', string>>(
    'ebbtide-system',
    'gateway-keys',
    'gateway-keys',
  ).read(api);
  const ca = { cert: keys?.tunnelCaCert ?? '', key: keys?.tunnelCaKey ?? '' };
  const settled = (): Promise<number> =>
    sleep(SETTLE_MS, undefined, { signal: rig.signal }).then(() => residentOf(rig.pid('gateway')));
  const clients: TunnelClient[] = [];
  const market = new PinnedProcess(rig.pid('node-market'));
  market.signal('SIGSTOP');
  try {
    say(`Writing ${CLUSTERS * NODES} claims`);
    const uids = await writeClaims(api, rig.session.account);
    const before = await settled();
    say('Opening their tunnels');
    const listed = new Set<string>();
    for (const uid of uids) {
      const credential = await issue(ca, { commonName: uid, usage: 'client' });
      const target = {
        host: network.bridgeAddress,
        port: network.port('tunnel'),
        ca: ca.cert,
        ...credential,
      };
      const publicKey = randomBytes(32).toString('base64');
      const quiet = (): void => undefined;
      const pair = [
        new TunnelClient(target, quiet, {
          channels: {
            peers: (stream) =>
              stream
                .on('data', (text) => String(text).includes(publicKey) && listed.add(uid))
                .write(`${JSON.stringify({ publicKey })}\n`),
          },
        }),
        new TunnelClient(target, quiet, { lane: 'bulk', channels: { relay: (stream) => stream.resume() } }),
      ];
      clients.push(...pair);
      await Promise.all(pair.map(({ opened }) => opened));
    }
    await until('every node to be on its roster', () => listed.size === uids.length, rig.signal);
    const after = await settled();
    printLine(
      `gateway     ${size((after - before) / uids.length)} a tunnel: ${size(before)} with ${uids.length} claims, and ${size(after)} with their tunnels, each of two connections   no target`,
    );
  } finally {
    for (const client of clients) client.close();
    await api
      .call('DELETE', `/apis/${NodeClaims.apiVersion}/namespaces/${NAMESPACE}/${NodeClaims.plural}`, {
        signal: AbortSignal.timeout(120_000),
      })
      .finally(() => market.signal('SIGKILL'));
    api.close();
  }
}

async function writeClaims(api: KubeClient, account: string): Promise<string[]> {
  const shape = { name: 'small', cpu: 2, memory: '4Gi', pods: 110, pricePerHour: 0 };
  const uids: string[] = [];
  for (let index = 0; index < CLUSTERS; index++) {
    const cluster = { namespace: NAMESPACE, name: `paper-${index}`, id: randomBytes(10).toString('hex') };
    const written = Array.from({ length: NODES }, (_, node) =>
      api.create(NodeClaims, {
        metadata: { namespace: NAMESPACE, name: `${cluster.name}-node${node + 1}` },
        spec: {
          cluster,
          account,
          sequence: node + 1,
          shape,
          reason: 'A benchmark.',
          ...addressesOfSlot(node + 1),
        },
      }),
    );
    uids.push(...(await Promise.all(written)).map(({ metadata }) => metadata.uid));
  }
  return uids;
}
