import type { Clock } from '@ebbtide/clock';
import { Volumes, type ClusterState } from '@ebbtide/planner';
import { hasPersistentVolumeClaim, isFinished, type Pod } from '@ebbtide/pods';
import { LABELS, refOf, type Bus, type Cluster } from '@ebbtide/sdk';

export const ZONES_FRESH_MS = 30_000;

type Subject = Pick<ClusterState, 'pods' | 'volumeClaims' | 'volumes' | 'storageClasses'>;

const mentions = new WeakMap<Pod, boolean>();

/** The zones in which one cluster could rent nodes. They are fetched only while some pod's placement may depend on them. */
export class Zones {
  private last: { names: string[]; at: number } | undefined;

  constructor(
    private readonly bus: Bus,
    private readonly clock: Clock,
  ) {}

  async of(cluster: Cluster, subject: Subject): Promise<string[] | undefined> {
    if (!dependsOnZones(subject)) return undefined;
    const { last } = this;
    if (last && this.clock.now() < last.at + ZONES_FRESH_MS) return last.names;
    const { zones } = await this.bus
      .send('ebb.v1.node-market.zones', { cluster: refOf(cluster) })
      .catch((error: unknown) => {
        // The last answer is better than no plan at all.
        if (!last) throw error;
        return { zones: last.names };
      });
    this.last = { names: zones, at: this.clock.now() };
    return zones;
  }
}

/** Whether any pod's constraints or volumes may restrict its zone. A durable volume can be attached in any zone. */
export function dependsOnZones(subject: Subject): boolean {
  let volumes: Volumes | undefined;
  return subject.pods.some(
    (pod) =>
      mentionsZones(pod) ||
      (hasPersistentVolumeClaim(pod) &&
        !isFinished(pod) &&
        (volumes ??= new Volumes(subject)).mayRestrictNodes(pod)),
  );
}

function mentionsZones(pod: Pod): boolean {
  const { nodeSelector, affinity, topologySpreadConstraints } = pod.spec ?? {};
  const depends =
    mentions.get(pod) ??
    (!isFinished(pod) &&
      JSON.stringify([nodeSelector, affinity, topologySpreadConstraints]).includes(LABELS.zone));
  mentions.set(pod, depends);
  return depends;
}
