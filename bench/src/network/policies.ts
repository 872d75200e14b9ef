import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { compilePolicies, nftablesScript, NO_LEASES, type PolicyInputs } from '@ebbtide/network-policy';
import { addressesOfSlot, slotOf } from '@ebbtide/sdk';
import { inNetworkOf } from '@ebbtide/testbed';
import { finish } from '@ebbtide/time-slices';
import type { Pod } from 'kubernetes-types/core/v1';
import type { NetworkPolicy } from 'kubernetes-types/networking/v1';
import { Rig } from '../control-plane/rig';
import { compare, hardware, printLine } from '../figures';
import { megabits, perSecond, traffic, withTwoPods, type PodEnd, type TwoPods } from './two-pods';

const [POLICIES, PODS, NODES, APPS] = [200, 2_000, 20, 40];
const ROUNDS = 21;
const NAMESPACE = 'default';

/**
 * The three real pods, and more that exist only in the rules, since 2,000 don't fit here. Every policy selects
 * the real pods, in both directions, and only the last one allows their traffic.
 */
function clusterWith(real: PodEnd[]): PolicyInputs {
  const podAt = (address: string, app: string): Pod => ({
    metadata: { namespace: NAMESPACE, uid: address, labels: { app } },
    spec: { nodeName: String(slotOf(address)), containers: [] },
    status: { podIP: address },
  });
  const others = Array.from({ length: PODS - real.length }, (_, index) =>
    podAt(
      addressesOfSlot(1 + (index % NODES)).podCidr.replace(
        '0/24',
        String(20 + 2 * Math.floor(index / NODES)),
      ),
      `app-${Math.floor(index / NODES + index) % APPS}`,
    ),
  );
  const policies = Array.from({ length: POLICIES }, (_, index): NetworkPolicy => {
    const isLast = index === POLICIES - 1;
    const own = `app-${index % APPS}`;
    const selecting = (...values: string[]): object => ({
      matchExpressions: [{ key: 'app', operator: 'In', values }],
    });
    const peers = [{ podSelector: selecting(`app-${(7 * index) % APPS}`, ...(isLast ? ['real'] : [])) }];
    const ports = isLast ? [{ port: 8_080, endPort: 9_002 }] : [{ port: 1_000 + index }];
    return {
      metadata: { namespace: NAMESPACE, name: `policy-${index}` },
      spec: {
        podSelector: selecting(own, 'real'),
        policyTypes: ['Ingress', 'Egress'],
        ingress: [{ from: peers, ports }],
        egress: [{ to: peers, ports }],
      },
    };
  });
  return {
    policies,
    pods: [...others, ...real.map(({ address }) => podAt(address, 'real'))],
    namespaces: new Map([[NAMESPACE, {}]]),
    nodes: Array.from({ length: NODES }, (_, index) => ({
      name: String(index + 1),
      slot: index + 1,
      rental: '',
    })),
  };
}

/** Loads the rules as the agent does, which leaves them alone while its own don't change. */
async function enforce(cluster: PolicyInputs, real: PodEnd[], folder: string): Promise<void> {
  const compiled = finish(compilePolicies(cluster));
  for (const [slot = 0, ends] of Map.groupBy(real, ({ address }) => slotOf(address))) {
    const guestPid = ends[0]?.guest.pid ?? 0;
    const rules = compiled.get(String(slot));
    const byPod: Record<string, { address: string; link?: string }> = {};
    for (const address of Object.keys(rules?.pods ?? {})) byPod[address] = { address };
    for (const { address } of ends)
      byPod[address] = {
        address,
        link: /veth\w+/.exec(await inNetworkOf(guestPid, `ip route get ${address}`))?.[0],
      };
    const guest = { slot, apiAddress: '10.126.0.1', issuers: [], nameServers: [] };
    const file = join(folder, `${slot}.nft`);
    writeFileSync(file, nftablesScript(guest, rules, { ...NO_LEASES, byPod }));
    await inNetworkOf(guestPid, `nft -f ${file}`);
  }
}

export function policies(signal: AbortSignal): Promise<boolean> {
  printLine(`\nnetwork:policies: medians and ranges, on ${hardware()}`);
  return Rig.with(signal, (rig) => withTwoPods(rig, measure), 1);
}

/** On one node no WireGuard hides what the rules cost. */
async function measure({ client, server, beside }: TwoPods): Promise<boolean> {
  const real = [client, server, beside];
  const policed = clusterWith(real);
  const sides = { policed, open: { ...policed, policies: [] } };
  const figures = [
    { title: 'stream', from: client, role: 'send', port: 9_002, show: megabits },
    { title: 'connections', from: client, role: 'connect', port: 9_001, show: perSecond },
    { title: 'stream, 1', from: beside, role: 'send', port: 9_002, show: megabits },
    { title: 'conn., 1', from: beside, role: 'connect', port: 9_001, show: perSecond },
  ].map((figure) => ({ ...figure, policed: [] as number[], open: [] as number[] }));
  const folder = mkdtempSync(join(tmpdir(), 'ebbtide-bench-'));
  try {
    for (let round = 0; round < ROUNDS; round++)
      for (const figure of figures)
        for (const side of round % 2 ? (['policed', 'open'] as const) : (['open', 'policed'] as const)) {
          await enforce(sides[side], real, folder);
          figure[side].push(
            Number(await inNetworkOf(figure.from.pid, traffic(figure.role, server.address, figure.port))),
          );
        }
  } finally {
    await enforce(sides.open, real, folder).finally(() => rmSync(folder, { recursive: true }));
  }
  printLine(`With ${POLICIES} NetworkPolicies and ${PODS} pods, against none; across two nodes, and on 1:`);
  return figures
    .map(({ title, policed, open, show }) => compare(title, policed, open, { atLeast: 0.9 }, show))
    .every(Boolean);
}
