import { readFileSync } from 'node:fs';
import { isNodeReady, KubeClient, Nodes, Pods, Services } from '@ebbtide/controller-kit';
import { builtProgram, listGuests, type LocalGuest } from '@ebbtide/local-stack';
import { PinnedProcess, shellQuote } from '@ebbtide/processes';
import { rentalUid } from '@ebbtide/sdk';
import { inNetworkOf, Router } from '@ebbtide/testbed';
import { processesNaming } from '../control-plane/processes';
import type { Rig } from '../control-plane/rig';
import { until } from '../until';

const NAME = 'network';

export const megabits = (bytes: number): string => `${Math.round((bytes * 8) / 1e6)} Mbit/s`;
export const perSecond = (count: number): string => `${Math.round(count)}/s`;

export interface PodEnd {
  /** Of the pod's process, as this machine numbers it. */
  pid: number;
  address: string;
  guest: LocalGuest;
}

/** A pod on a node of its own, behind a NAT of its own. */
export interface End extends PodEnd {
  router: Router;
}

export interface TwoPods {
  client: End;
  server: End;
  /** A third pod, on the server's node. */
  beside: PodEnd;
  /** Leads to the server's port 8080. */
  loadBalancer: { host: string; port: number };
}

/** The command that runs `traffic.ts`. */
export function traffic(...args: (string | number)[]): string {
  return [process.execPath, builtProgram('bench', 'traffic'), ...args.map(String)].map(shellQuote).join(' ');
}

export async function withTwoPods<T>(rig: Rig, work: (pods: TwoPods) => Promise<T>): Promise<T> {
  await rig.create(NAME, 'never');
  const api = new KubeClient(await rig.access(NAME));
  const routers: Router[] = [];
  try {
    const [client, server] = [
      await place(rig, api, 'client', routers),
      await place(rig, api, 'server', routers),
    ];
    const { spec: placed } = (await api.get(Pods, { namespace: 'default', name: 'server' })) ?? {};
    const beside = await start(rig, api, 'beside', '0', placed?.nodeName);
    const service = { namespace: 'default', name: 'server' };
    const spec = { type: 'LoadBalancer', selector: { app: 'server' }, ports: [{ port: 8_080 }] };
    await api.create(Services, { metadata: service, spec });
    const ingress = async (): Promise<{ ip?: string; ports?: { port: number }[] } | undefined> =>
      (await api.get(Services, service))?.status?.loadBalancer?.ingress?.[0];
    await until('the load balancer', async () => (await ingress()) !== undefined, rig.signal);
    await until('the nodes', async () => (await api.list(Nodes)).items.every(isNodeReady), rig.signal);
    const { ip: host = '', ports } = (await ingress()) ?? {};
    return await serving(server.pid, () =>
      work({ client, server, beside, loadBalancer: { host, port: ports?.[0]?.port ?? 0 } }),
    );
  } finally {
    api.close();
    await Promise.all(routers.map((router) => router.remove()));
  }
}

/** Does the work while the serving end runs in the network of this process. */
export async function serving<T>(pid: number, work: () => Promise<T>): Promise<T> {
  const script = `${traffic('serve')} </dev/null >/dev/null 2>&1 & until ss -Hltn | grep -q :8080; do sleep 0.05; done; echo $!`;
  const server = new PinnedProcess(Number(await inNetworkOf(pid, script)));
  return work().finally(() => inNetworkOf(pid, `kill ${server.pid()}`));
}

async function place(rig: Rig, api: KubeClient, name: string, routers: Router[]): Promise<End> {
  // More than half of a small node.
  const end = await start(rig, api, name, '1500m');
  const router = await Router.insert(rig.stack, end.guest, routers.length + 1);
  routers.push(router);
  return { ...end, router };
}

async function start(
  rig: Rig,
  api: KubeClient,
  name: string,
  cpu: string,
  nodeName?: string,
): Promise<PodEnd> {
  const ref = { namespace: 'default', name };
  const mark = `${name}-of-${process.pid}`;
  const container = {
    name,
    image: 'ebbtide.local/busybox:1',
    command: ['sh', '-c', 'sleep 3600 & wait', mark],
    resources: { requests: { cpu } },
  };
  await api.create(Pods, {
    metadata: { ...ref, labels: { app: name } },
    spec: { nodeName, containers: [container] },
  });
  await until(
    `the pod ${name}`,
    async () => (await api.get(Pods, ref))?.status?.phase === 'Running',
    rig.signal,
    200,
  );
  const { spec, status } = (await api.get(Pods, ref)) ?? {};
  const claim = (await rig.gateway.listNodes(NAME)).find(({ metadata }) => metadata.name === spec?.nodeName);
  const guest = listGuests(rig.stack).find(({ role }) => claim && role?.includes(rentalUid(claim)));
  const [pid] = processesNaming(mark);
  if (!guest || !pid) throw new Error(`The guest of the pod ${name} was not found.`);
  return { pid, address: status?.podIP ?? '', guest };
}

/** The agent among the processes of a guest. */
export function agentOf({ id }: LocalGuest): number {
  const pid = processesNaming('/agent.mjs').find((each) =>
    readFileSync(`/proc/${each}/cgroup`, 'utf8').includes(id),
  );
  if (!pid) throw new Error('The agent was not found.');
  return pid;
}
