import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { run } from '@ebbtide/processes';
import { inNetworkOf, UDP } from '@ebbtide/testbed';
import { say } from '@ebbtide/toolchain';
import { residentOf } from '../control-plane/processes';
import { Rig } from '../control-plane/rig';
import { compare, hardware, printLine, size } from '../figures';
import { until } from '../until';
import { withPlainWireGuard } from './plain-wireguard';
import { tunnels } from './tunnels';
import { agentOf, megabits, perSecond, serving, traffic, withTwoPods, type TwoPods } from './two-pods';

const ROUNDS = 5;
const IDLE_MS = 20_000;

/** Two pods on two sandbox guests, each behind a NAT. Memory goes first, while the agents have carried nothing. */
export function network(signal: AbortSignal): Promise<boolean> {
  const measure = async (rig: Rig): Promise<boolean> => {
    printLine(`\nnetwork:paths: medians and ranges, on ${hardware()}`);
    const met = await withTwoPods(rig, async (pods) => [
      await agentMemory(pods, signal),
      await throughput(pods, signal),
      await requests(pods),
    ]);
    await rig.gateway.deleteCluster('network');
    await until(
      'the cluster to go',
      async () => (await rig.gateway.listClusters()).length === 0,
      signal,
      200,
    );
    await tunnels(rig);
    return met.every(Boolean);
  };
  return Rig.with(signal, measure, 1);
}

async function agentMemory({ client, server }: TwoPods, signal: AbortSignal): Promise<boolean> {
  const empty = spawn(process.execPath, ['--eval', `setTimeout(() => {}, ${2 * IDLE_MS})`], {
    stdio: 'ignore',
  });
  try {
    await sleep(IDLE_MS, undefined, { signal });
    const agents = [client, server].map(({ guest }) => residentOf(agentOf(guest)));
    return compare('agent', agents, [residentOf(Number(empty.pid))], 2, size);
  } finally {
    empty.kill();
  }
}

async function throughput({ client, server }: TwoPods, signal: AbortSignal): Promise<boolean> {
  const takePath = async (link: 'ebb-direct' | 'ebb-relay'): Promise<void> => {
    // The baseline's own port stays open.
    await client.router.set({ drop: link === 'ebb-relay' ? [`${UDP} udp dport 61820`] : [] });
    const routes = (): Promise<string[]> =>
      Promise.all([
        inNetworkOf(client.guest.pid, `ip route get ${server.address}`),
        inNetworkOf(server.guest.pid, `ip route get ${client.address}`),
      ]);
    await until(
      `the path over ${link}`,
      async () => (await routes()).every((route) => route.includes(link)),
      signal,
      200,
    );
  };
  const send = async (pid: number, address: string): Promise<number> =>
    Number(await inNetworkOf(pid, traffic('send', address, 9_000)));
  const rates = { plain: [] as number[], direct: [] as number[], relayed: [] as number[] };
  await withPlainWireGuard(client, server, (plainAddress) =>
    serving(server.guest.pid, async () => {
      // They take turns, so that a change in the machine's load falls on all three.
      for (let round = 0; round < ROUNDS; round++) {
        await takePath('ebb-direct');
        rates.plain.push(await send(client.guest.pid, plainAddress));
        rates.direct.push(await send(client.pid, server.address));
        await takePath('ebb-relay');
        rates.relayed.push(await send(client.pid, server.address));
        say(
          Object.entries(rates)
            .map(([name, each]) => `${name} ${megabits(each[round] ?? 0)}`)
            .join(', '),
        );
      }
    }),
  );
  return [
    compare('direct', rates.direct, rates.plain, { atLeast: 0.9 }, megabits),
    compare('relayed', rates.relayed, rates.plain, { atLeast: 0.6 }, megabits),
  ].every(Boolean);
}

/** The baseline's client is on the pod's own node. */
async function requests({ server, loadBalancer }: TwoPods): Promise<boolean> {
  const [balanced, direct]: [number[], number[]] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    direct.push(Number(await inNetworkOf(server.guest.pid, traffic('ask', server.address, 8_080))));
    balanced.push(Number(await run('/bin/sh', ['-c', traffic('ask', loadBalancer.host, loadBalancer.port)])));
  }
  return compare('balancer', balanced, direct, { atLeast: 0.5 }, perSecond);
}
