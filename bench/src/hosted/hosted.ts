import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { KubeClient, loadKubeconfig } from '@ebbtide/controller-kit';
import { GatewayClient } from '@ebbtide/sdk';
import { withTestbed } from '@ebbtide/testbed';
import { failover } from './failover';
import { memory } from './memory';
import type { Rig } from './rig';
import { wake } from './wake';

/** The chart, in a hosting cluster on this machine. Memory goes first, while the services are idle. */
export async function hosted(signal: AbortSignal): Promise<boolean> {
  const folder = mkdtempSync(join(tmpdir(), 'ebbtide-bench-'));
  const met = await withTestbed({ folder, values: {}, signal }, async (installed) => {
    const { kind, kubeconfig, url, token, caFile } = installed;
    if (kind === 'given')
      throw new Error(
        "This benchmark measures and signals the pods' processes, so it makes its own cluster.",
      );
    const api = new KubeClient(loadKubeconfig(kubeconfig));
    const gateway = new GatewayClient({ url, token, ca: readFileSync(caFile, 'utf8') });
    const rig: Rig = { installed, api, gateway, folder, signal };
    return [await memory(rig), await wake(rig), await failover(rig)].every(Boolean);
  });
  rmSync(folder, { recursive: true });
  return met;
}
