import { Quotas, type ClusterState } from '@ebbtide/planner';
import type { PersistentVolumeClaim, Pod } from 'kubernetes-types/core/v1';
import { Admission } from './admission';
import { pvcsOf, ephemeralPvcsOf, storageClassesOf } from './storage';
import type { Inventory, PodSource } from './inventory';
import type { Budget } from './limits';
import { topmost } from './ownership';
import { batchOf, podName, podOf, type Batch } from './workloads';

/** The approximate size of a generated PersistentVolumeClaim, without its template. */
const PVC_BYTES = 512;

export interface Demand {
  state: Pick<
    ClusterState,
    'pods' | 'daemons' | 'namespaces' | 'volumeClaims' | 'volumes' | 'storageClasses'
  >;
  refused: { pod: string; reason: string }[];
}

/** What an empty cluster would hold once all of this was applied, and its controllers had made their pods. */
export function demandOf(inventory: Inventory, budget: Budget): Demand {
  const podSources = inventory.podSources();
  const live = podSources.flatMap((source) =>
    !('fault' in source) &&
    source.kind === 'Pod' &&
    (source.object.metadata.uid || source.object.status?.phase)
      ? source.object
      : [],
  );
  const admission = new Admission(inventory, live);
  const quotas = new Quotas(inventory.all('ResourceQuota'));
  const pods: Pod[] = [];
  const daemons: Pod[] = [];
  const made: PersistentVolumeClaim[] = [];
  const refused: Demand['refused'] = [];
  const refuse = (source: PodSource, index: number, reason: string): void =>
    void refused.push({ pod: `${source.object.metadata.namespace ?? ''}/${podName(source, index)}`, reason });

  for (const source of topmost(podSources)) {
    const batch = 'fault' in source ? { count: source.replicas, template: {} } : batchOf(source);
    budget.spend('pods', batch.count, () => source.where(countField(source)));
    const template = 'fault' in source ? source.fault : admission.admit(batch.template);
    if (typeof template === 'string') {
      for (let index = 0; index < batch.count; index++) refuse(source, index, template);
      continue;
    }
    const admitted = { ...batch, template };
    budget.spend('podBytes', batch.count * sizeOf(admitted), source.where);
    for (let index = 0; index < batch.count; index++) {
      const { pod, pvcs } = podOf(admitted, podName(source, index), index);
      // How many pods a DaemonSet has is not known before the plan, so no quota counts them.
      const reason = source.kind === 'DaemonSet' ? undefined : quotas.take(pod);
      if (reason) refuse(source, index, reason);
      else (source.kind === 'DaemonSet' ? daemons : pods).push(pod);
      for (const pvc of [...pvcs, ...ephemeralPvcsOf(pod)]) made.push(pvc);
    }
  }
  return {
    state: {
      pods,
      daemons,
      namespaces: inventory.all('Namespace'),
      volumeClaims: pvcsOf(inventory, made, live),
      volumes: inventory.all('PersistentVolume'),
      storageClasses: storageClassesOf(inventory),
    },
    refused,
  };
}

function sizeOf(batch: Batch): number {
  const pvcs = (batch.claimTemplates?.length ?? 0) + ephemeralPvcsOf(batch.template).length;
  return JSON.stringify(batch).length + PVC_BYTES * pvcs;
}

function countField({ kind }: PodSource): string[] {
  if (kind === 'Pod' || kind === 'DaemonSet') return [];
  if (kind === 'CronJob') return ['spec', 'jobTemplate', 'spec', 'parallelism'];
  return ['spec', kind === 'Job' ? 'parallelism' : 'replicas'];
}
