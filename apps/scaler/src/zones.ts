import { isFinished } from '@ebbtide/planner';
import { LABELS, refOf, type Bus, type Cluster } from '@ebbtide/sdk';
import type { Pod } from 'kubernetes-types/core/v1';

export const ZONES_FRESH_MS = 30_000;

const mentions = new WeakMap<Pod, boolean>();

/** The zones in which one cluster could rent. They are asked for only while some pod's place may depend on them. */
export class Zones {
  private last: { names: string[]; at: number } | undefined;

  constructor(private readonly bus: Bus) {}

  async of(cluster: Cluster, pods: readonly Pod[]): Promise<string[] | undefined> {
    if (!pods.some(dependsOnZones)) return undefined;
    const { last } = this;
    if (last && Date.now() < last.at + ZONES_FRESH_MS) return last.names;
    const { zones } = await this.bus
      .send('ebb.v1.node-market.zones', { cluster: refOf(cluster) })
      .catch((error: unknown) => {
        // The last answer is better than no plan at all.
        if (!last) throw error;
        return { zones: last.names };
      });
    this.last = { names: zones, at: Date.now() };
    return zones;
  }
}

function dependsOnZones(pod: Pod): boolean {
  const { nodeSelector, affinity, topologySpreadConstraints, volumes = [] } = pod.spec ?? {};
  const depends =
    mentions.get(pod) ??
    (!isFinished(pod) &&
      (JSON.stringify([nodeSelector, affinity, topologySpreadConstraints]).includes(LABELS.zone) ||
        volumes.some((volume) => volume.persistentVolumeClaim)));
  mentions.set(pod, depends);
  return depends;
}
