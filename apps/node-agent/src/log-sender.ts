import { setTimeout as sleep } from 'node:timers/promises';
import { lastLines } from '@ebbtide/files';
import { GUEST, type BootInfo } from '@ebbtide/node-bundle';
import { AGENT_LOG, GatewayClient } from '@ebbtide/sdk';
import { log } from './log';
import { workloadToken } from './workload-token';

const INTERVAL_MS = 10_000;
const KUBELET_LINES = 8;

/** Empty if the log can't be read. */
function tail(program: string, count: number): string[] {
  try {
    const lines = lastLines(`${GUEST.logs}/${program}.log`, count).split('\n');
    return lines.filter(Boolean).map((line) => shortened(`${program}: ${line}`));
  } catch {
    return [];
  }
}

function shortened(line: string): string {
  return line.slice(0, AGENT_LOG.lineLength).toWellFormed();
}

/** Logs the failure, and stores it in the NodeClaim, where the tenant sees it. */
export async function reportFailure(boot: BootInfo, failure: string): Promise<void> {
  log(`The agent failed: ${failure}`);
  await sendLog(boot, shortened(failure.replace(/\s+/g, ' ').trim()) || undefined);
}

/** Uploads the end of the agent's and the kubelet's logs to the NodeClaim. Resolves to whether more are wanted. */
async function sendLog({ gateway, ca, claimUid, audience }: BootInfo, failure?: string): Promise<boolean> {
  try {
    const lines = [...tail('agent', AGENT_LOG.lines - KUBELET_LINES), ...tail('kubelet', KUBELET_LINES)];
    const client = new GatewayClient({ url: gateway, ca, token: await workloadToken(audience) });
    return (await client.sendAgentLog({ claimUid, lines, failure })).wanted;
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
