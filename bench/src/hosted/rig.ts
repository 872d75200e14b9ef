import { Pods, type KubeClient } from '@ebbtide/controller-kit';
import type { GatewayClient, ServiceName } from '@ebbtide/sdk';
import { NAMESPACE, type Installed } from '@ebbtide/testbed';
import type { Pod } from 'kubernetes-types/core/v1';
import { processesNaming, processesUnder } from '../control-plane/processes';

export interface Rig {
  installed: Installed;
  api: KubeClient;
  gateway: GatewayClient;
  folder: string;
  signal: AbortSignal;
}

export async function podsOf({ api }: Rig, component: string): Promise<Pod[]> {
  return (
    await api.list(Pods, { namespace: NAMESPACE, labelSelector: `app.kubernetes.io/component=${component}` })
  ).items;
}

/** The service's process in this pod, as this machine numbers it. */
export function pidOf(service: ServiceName, pod: Pod | undefined): number {
  const containerId = pod?.status?.containerStatuses?.[0]?.containerID?.split('//')[1];
  const pid = containerId && processesUnder(containerId, processesNaming(`/app/${service}/main.js`))[0];
  if (!pid) throw new Error(`No process of ${service} was found in its pod.`);
  return pid;
}
