import { setTimeout as sleep } from 'node:timers/promises';
import { lastLines } from '@ebbtide/files';
import { GUEST, type BootInfo } from '@ebbtide/node-bundle';
import { AGENT_LOG, GatewayClient } from '@ebbtide/sdk';
import { workloadToken } from './workload-token';

const INTERVAL_MS = 10_000;
const KUBELET_LINES = 8;

/** Uploads the end of the agent's and the kubelet's logs to the NodeClaim. Resolves to whether more are wanted. */
export async function sendLog({ gateway, ca, claimUid, audience }: BootInfo): Promise<boolean> {
  const tail = (program: string, count: number): string[] =>
    lastLines(`${GUEST.logs}/${program}.log`, count)
      .split('\n')
      .filter(Boolean)
      .map((line) => `${program}: ${line}`.slice(0, AGENT_LOG.lineLength).toWellFormed());
  try {
    const lines = [...tail('agent', AGENT_LOG.lines - KUBELET_LINES), ...tail('kubelet', KUBELET_LINES)];
    const client = new GatewayClient({ url: gateway, ca, token: await workloadToken(audience) });
    return (await client.sendAgentLog({ claimUid, lines })).wanted;
  } catch {
    // Logging this would push out the lines that say why the guest does not join.
    return true;
  }
}

/** Uploads the logs periodically, until the gateway answers that the node has been Ready. */
export async function sendLogUntilReady(boot: BootInfo): Promise<void> {
  for (let sent = 0, wanted = true; wanted; sent++) {
    await sleep(INTERVAL_MS * (sent < 60 ? 1 : 60));
    wanted = await sendLog(boot);
  }
}
