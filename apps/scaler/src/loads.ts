import { ifAbsent, Pods, type Requeue } from '@ebbtide/controller-kit';
import { applyStatus, Hosting, isUnchanged, Tenants } from '@ebbtide/hosting';
import { requestsOf } from '@ebbtide/planner';
import { controllerOf, isFinished, nameOf } from '@ebbtide/pods';
import {
  allocatable,
  EbbtideError,
  isLive,
  type AboutCluster,
  type Amounts,
  type ClusterStatus,
  type LoadReply,
} from '@ebbtide/sdk';
import { Handles, type OnLeading } from '@ebbtide/service';
import { Controller, Injectable } from '@nestjs/common';
import type { Pod } from 'kubernetes-types/core/v1';

/** Changes within it are written as one, and none is on the way of a first pod. */
const LAG_MS = 1_000;
/** So that the answer fits a NATS message. */
const SHOWN = { nodes: 100, pods: 25 };

/** Keeps `status.load` of each cluster that is awake. Nothing is decided by it. */
@Injectable()
export class LoadReporter implements OnLeading {
  private readonly due = new Map<string, number>();

  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
  ) {}

  onLeading(): void {
    const queue = this.hosting.queue('loads', (id) => this.report(id));
    this.tenants.onConnect((tenant) => {
      const changed = (): void => {
        if (this.due.has(tenant.clusterId) || !this.hosting.runs(tenant.cluster)) return;
        this.due.set(tenant.clusterId, Date.now() + LAG_MS);
        queue.addCluster(tenant.cluster);
      };
      tenant.watch(Pods).onChange(changed);
      tenant.watch(Pods).onCurrent(changed);
    });
  }

  private async report(id: string): Promise<Requeue> {
    const at = this.due.get(id) ?? 0;
    if (Date.now() < at) return { at };
    this.due.delete(id);
    const [cluster, pods] = [this.hosting.cluster(id), this.tenants.get(id)?.watch(Pods)];
    if (!cluster || !pods?.current) return undefined;
    const load = loadOf(pods.list());
    if (!isUnchanged({ load: cluster.status.load }, { load }))
      await applyStatus(this.hosting, cluster, 'scaler-load', { load }).catch(ifAbsent);
    return undefined;
  }
}

@Controller()
export class LoadController {
  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
  ) {}

  @Handles('ebb.v1.scaler.load')
  load({ cluster: { id, name } }: AboutCluster): LoadReply {
    const pods = this.tenants.get(id)?.watch(Pods);
    if (!pods?.current)
      throw new EbbtideError('unavailable', `The pods of cluster ${name} can't be seen now.`);
    const byNode = Map.groupBy(
      pods.list().filter((pod) => !isFinished(pod)),
      ({ spec }) => spec?.nodeName,
    );
    const claims = this.hosting
      .claimsOf(id)
      .filter(isLive)
      .sort((a, b) => a.spec.sequence - b.spec.sequence);
    const nodes = claims.slice(0, SHOWN.nodes).map(({ metadata, spec }) => {
      const own = byNode.get(metadata.name) ?? [];
      const { cpu, memory } = allocatable(spec.shape);
      return {
        node: metadata.name,
        allocatable: { cpu, memory },
        requested: requestedBy(own),
        pods: own.slice(0, SHOWN.pods).map((pod) => ({
          pod: nameOf(pod),
          phase: pod.status?.phase?.slice(0, 20) ?? 'Pending',
          ...requestedBy([pod]),
        })),
        morePods: own.length > SHOWN.pods ? own.length - SHOWN.pods : undefined,
      };
    });
    return { nodes };
  }
}

function loadOf(all: Pod[]): ClusterStatus['load'] {
  const pods = all.filter((pod) => !isFinished(pod) && controllerOf(pod)?.kind !== 'DaemonSet');
  const running = pods.filter(({ status }) => status?.phase === 'Running').length;
  return pods.length > 0 ? { pods: pods.length, running, ...requestedBy(pods) } : undefined;
}

function requestedBy(pods: Pod[]): Amounts {
  const sum = { cpu: 0, memory: 0 };
  for (const { spec } of pods) {
    const { cpu, memory } = spec ? requestsOf(spec) : { cpu: 0, memory: 0 };
    // A tenant can ask for more than a number holds.
    sum.cpu = Math.min(Number.MAX_SAFE_INTEGER, sum.cpu + cpu);
    sum.memory = Math.min(Number.MAX_SAFE_INTEGER, sum.memory + memory);
  }
  return sum;
}
