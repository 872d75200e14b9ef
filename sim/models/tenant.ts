import { UNINITIALIZED_TAINT } from '@ebbtide/controller-kit';
import type { Cluster } from '@ebbtide/sdk';
import { world } from '../world';
import { ApiServer } from './api-server';
import type { Store, Stored } from './store';

const HASH = 'pod-template-hash';

export const isTrue = ({ status }: Stored, condition: string): boolean =>
  status?.conditions?.some(({ type, status: is }: Stored) => type === condition && is === 'True') ?? false;
export const isStaying = (pod: Stored): boolean =>
  !pod.metadata.deletionTimestamp && pod.status.phase !== 'Succeeded';
export const isServing = (pod: Stored): boolean => isStaying(pod) && isTrue(pod, 'Ready');
export const cpuOf = (pod: Stored): number => parseInt(pod.spec.containers[0].resources?.requests.cpu ?? 0);

export function ownerReference({ kind, metadata: { name, uid } }: Stored): object[] {
  return [{ apiVersion: 'apps/v1', kind, name, uid, controller: true }];
}

/** What the scheduler and the kubelets do about PersistentVolumeClaims. */
export interface PodVolumes {
  reconcile(): void;
  allow(pod: Stored, node: Stored): boolean;
  areMounted(pod: Stored): boolean;
}

/** A tenant's control plane: ReplicaSets, the scheduler, the kubelets' work on pods, and disruption budgets. */
export class Tenant {
  readonly api: ApiServer;
  readonly store: Store;
  /** Whether its owner has ever switched it off. */
  wasOff = false;
  /** Whether its owner has deleted it. */
  isDeleted = false;
  /** Whether its controller manager and scheduler have been started. */
  hasControllers = true;
  /** Set if cloud-controller runs, and so initialises its Nodes and serves its volumes. */
  volumes: PodVolumes | undefined;
  private due = false;

  constructor(readonly cluster: Cluster) {
    this.api = new ApiServer(cluster.metadata.name, (pod) => !this.breaksBudget([pod]));
    this.store = this.api.store;
    this.store.create('namespaces', { metadata: { name: 'default' } });
    this.store.listeners.add(() => this.reconcileSoon());
  }

  podsOn(node: string): Stored[] {
    return this.store.list('pods').filter(({ spec }) => spec.nodeName === node);
  }

  /** The budget that would be short if these pods ended now, or is short since they have. */
  breaksBudget(pods: Stored[], ended?: 'ended'): Stored | undefined {
    return this.store.list('poddisruptionbudgets').find((budget) => {
      const going = pods.filter((pod) => isServing(pod) && covers(budget, pod)).length;
      return going > 0 && this.healthyUnder(budget) - (ended ? 0 : going) < budget.spec.minAvailable;
    });
  }

  /** In thousandths of a core, which is all that its pods ask for. */
  rooms(): { node: Stored; cpu: number }[] {
    const unfinished = this.store.list('pods').filter(({ status }) => status.phase !== 'Succeeded');
    const byNode = Map.groupBy(unfinished, ({ spec }) => spec.nodeName);
    return this.store.list('nodes').map((node) => ({
      node,
      cpu: (byNode.get(node.metadata.name) ?? []).reduce(
        (room, pod) => room - cpuOf(pod),
        parseInt(node.status.allocatable.cpu),
      ),
    }));
  }

  reconcileSoon(): void {
    if (this.due) return;
    this.due = true;
    world.loop.after(world.random.between(50, 2_000), () => {
      this.due = false;
      if (!this.api.isUp || !this.hasControllers) return;
      this.volumes?.reconcile();
      const byApp = Map.groupBy(
        this.store.list('pods').filter(isStaying),
        ({ metadata }) => metadata.labels?.app,
      );
      for (const set of this.store.list('replicasets'))
        this.keepReplicas(set, byApp.get(set.spec.selector.matchLabels.app) ?? []);
      const pods = this.store.list('pods');
      for (const pod of pods) if (pod.spec.nodeName) this.runPod(pod);
      this.schedule(pods.filter(({ spec }) => !spec.nodeName));
      for (const budget of this.store.list('poddisruptionbudgets')) {
        const currentHealthy = this.healthyUnder(budget);
        const disruptionsAllowed = Math.max(0, currentHealthy - budget.spec.minAvailable);
        this.store.patch('poddisruptionbudgets', budget, { status: { currentHealthy, disruptionsAllowed } });
      }
    });
  }

  private healthyUnder(budget: Stored): number {
    return this.store.list('pods').filter((pod) => isServing(pod) && covers(budget, pod)).length;
  }

  private keepReplicas(set: Stored, pods: Stored[]): void {
    const { store } = this;
    const { template, replicas } = set.spec;
    const ownerReferences = ownerReference(set);
    const isOwn = ({ metadata }: Stored): boolean => metadata.labels[HASH] === template.metadata.labels[HASH];
    for (const pod of pods)
      if (isOwn(pod) !== Boolean(pod.metadata.ownerReferences))
        store.patch('pods', pod, { metadata: { ownerReferences: isOwn(pod) ? ownerReferences : null } });
    const own = pods.filter(isOwn);
    own.sort((a, b) => Number(isServing(b)) - Number(isServing(a)));
    for (const pod of own.slice(replicas)) store.delete('pods', pod);
    for (let count = own.length; count < replicas; count++) {
      const name = `${set.metadata.name}-${world.random.hex(5)}`;
      const metadata = { ...template.metadata, namespace: 'default', name, ownerReferences };
      store.create('pods', { metadata, spec: template.spec, status: { phase: 'Pending' } });
    }
  }

  private schedule(pods: Stored[]): void {
    if (pods.length === 0) return;
    const least = pods.reduce((cpu, pod) => Math.min(cpu, cpuOf(pod)), Infinity);
    let open = this.rooms().filter(({ node }) => isSchedulable(node));
    for (const pod of pods) {
      const need = cpuOf(pod);
      open = open.filter(({ cpu }) => cpu >= least);
      const fitting = open.filter(({ cpu, node }) => cpu >= need && (this.volumes?.allow(pod, node) ?? true));
      const room = fitting.length > 0 ? world.random.pick(fitting) : undefined;
      if (room) room.cpu -= need;
      else if (pod.status.conditions) continue;
      const conditions = [{ type: 'PodScheduled', status: room ? 'True' : 'False' }];
      this.store.patch('pods', pod, { spec: { nodeName: room?.node.metadata.name }, status: { conditions } });
    }
  }

  private runPod(pod: Stored): void {
    const { store } = this;
    const node = store.get('nodes', { name: pod.spec.nodeName });
    const up = node !== undefined && isTrue(node, 'Ready');
    if (!node || (up && pod.metadata.deletionTimestamp)) return store.delete('pods', pod, undefined, 0);
    if (!isStaying(pod) || up === isTrue(pod, 'Ready')) return;
    if (up && this.volumes?.areMounted(pod) === false) return;
    const others = pod.status.conditions?.filter(({ type }: Stored) => type !== 'Ready') ?? [];
    const conditions = [...others, { type: 'Ready', status: up ? 'True' : 'False' }];
    store.patch('pods', pod, { status: { phase: 'Running', conditions } });
    if (pod.spec.restartPolicy === 'Never' && pod.status.phase === 'Pending')
      world.loop.after(world.random.between(5_000, 90_000), () =>
        store.patch('pods', pod, { status: { phase: 'Succeeded' } }),
      );
  }
}

function isSchedulable(node: Stored): boolean {
  const isInitialized = !node.spec.taints?.some(({ key }: Stored) => key === UNINITIALIZED_TAINT);
  return isTrue(node, 'Ready') && !node.spec.unschedulable && isInitialized;
}

function covers({ spec }: Stored, pod: Stored): boolean {
  return spec.selector.matchLabels.app === pod.metadata.labels?.app;
}
