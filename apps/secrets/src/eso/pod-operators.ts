import { Turns } from '@ebbtide/host';
import {
  endsOf,
  obstacleOf,
  WORKLOAD_FILES,
  Workloads,
  type Hosting,
  type JoinedQueue,
  type Tenant,
} from '@ebbtide/hosting';
import { GROUP, isDeleting, refOf } from '@ebbtide/sdk';
import type { OnLeading } from '@ebbtide/service';
import type { SecretsSettings } from '../settings';
import {
  causeIn,
  ESO_ARGS,
  esoEnvironment,
  esoKubeconfig,
  failureOf,
  Operators,
  type Operator,
} from './operators';

/** On ESO's pod: the control plane that it was started for. */
const INSTANCE = `${GROUP}/instance`;

/**
 * ESO as a Deployment beside each control plane's. It is not in the same pod, so that a cluster's first secret
 * does not restart its API server, and so that a NetworkPolicy can keep ESO from etcd.
 */
export class PodOperators extends Operators implements OnLeading {
  private readonly workloads: Workloads;
  private readonly leftovers: JoinedQueue;
  private readonly handlers = new Map<string, () => void>();
  private readonly turns = new Turns();

  constructor(
    private readonly settings: SecretsSettings,
    private readonly hosting: Hosting,
  ) {
    super();
    this.workloads = new Workloads(hosting, 'external-secrets', settings.pods);
    this.leftovers = hosting.queue('eso-pods', (id) => this.turns.take(id, () => this.stopIfLeftOver(id)));
  }

  onLeading(): void {
    const check = (id: string): void => {
      const cluster = this.hosting.cluster(id);
      if (cluster && this.workloads.deploymentOf(id)) this.leftovers.addCluster(refOf(cluster));
    };
    this.hosting.clusters.onChange(({ spec }) => check(spec.id));
    this.workloads.onChange((id) => {
      check(id);
      this.handlers.get(id)?.();
    });
  }

  operatorFor(tenant: Tenant, onChange: () => void): Operator {
    const { workloads } = this;
    const id = tenant.clusterId;
    const isRunning = (): boolean =>
      workloads.podOf(id)?.metadata?.annotations?.[INSTANCE] === tenant.instanceId &&
      workloads.podOf(id)?.status?.containerStatuses?.[0]?.state?.running !== undefined;
    let given: string | undefined;
    this.handlers.set(id, onChange);
    return {
      get isWorking() {
        return isRunning();
      },
      get failure() {
        const [deployment, pod] = [workloads.deploymentOf(id), workloads.podOf(id)];
        const [end] = isRunning() ? [] : endsOf(pod);
        const cause = end?.log.split('\n').map(causeIn).findLast(Boolean);
        return (deployment && obstacleOf(deployment, pod)) ?? (end && failureOf(end.how, cause));
      },
      run: (token) =>
        this.turns.take(id, async () => {
          if (this.handlers.get(id) !== onChange) return;
          if (!given || this.instanceOf(id) !== tenant.instanceId) await this.start(tenant, token);
          else if (given !== token) await workloads.updateFile(id, 'token', token);
          given = token;
        }),
      // Its pod goes when the control plane does, or by `stopInherited`.
      stop: () => this.handlers.get(id) === onChange && this.handlers.delete(id),
    };
  }

  stopInherited(clusterId: string): Promise<void> {
    return this.turns.take(clusterId, () => this.workloads.stop(clusterId));
  }

  private async start({ clusterId, instanceId, api }: Tenant, token: string): Promise<void> {
    const cluster = this.hosting.cluster(clusterId);
    if (cluster?.status.instance?.id !== instanceId) return;
    const variables = {
      ...esoEnvironment(WORKLOAD_FILES),
      ...deadEnd([api.access.server, this.settings.vaultUrl]),
    };
    const env = Object.entries(variables).map(([name, value]) => ({ name, value }));
    await this.workloads.start(cluster, {
      files: { token, kubeconfig: esoKubeconfig(api.access, WORKLOAD_FILES) },
      containers: [{ name: 'external-secrets', image: this.settings.esoImage, args: ESO_ARGS, env }],
      podAnnotations: { [INSTANCE]: instanceId },
    });
  }

  private async stopIfLeftOver(id: string): Promise<undefined> {
    const cluster = this.hosting.cluster(id);
    const isWanted =
      this.settings.esoImage &&
      cluster &&
      !isDeleting(cluster) &&
      cluster.status.instance?.id === this.instanceOf(id);
    if (!isWanted) await this.workloads.stop(id);
  }

  private instanceOf(id: string): string | undefined {
    return this.workloads.deploymentOf(id)?.spec?.template.metadata?.annotations?.[INSTANCE];
  }
}

/** Leads every other call to a proxy that is not there. It is a second wall, behind the NetworkPolicy. */
function deadEnd(allowed: string[]): Record<string, string> {
  const proxy = 'http://127.0.0.1:1';
  const hosts = allowed.map((url) => `${new URL(url).hostname}:${new URL(url).port || 443}`);
  return { HTTP_PROXY: proxy, HTTPS_PROXY: proxy, NO_PROXY: hosts.join(',') };
}
