import { hash } from 'node:crypto';
import { parallelismOf } from '@ebbtide/planner';
import type { Labels } from '@ebbtide/pods';
import { ANNOTATIONS } from '@ebbtide/sdk';
import type { JobSpec } from 'kubernetes-types/batch/v1';
import type { PersistentVolumeClaim, Pod, PodTemplateSpec } from 'kubernetes-types/core/v1';
import type { ObjectMeta } from 'kubernetes-types/meta/v1';
import type { PodSource, ValidPodSource } from './inventory';

/** The pods that one object asks for. */
export interface Batch {
  count: number;
  /** The pod template, with the labels and owner reference that their controller would add. */
  template: PodTemplateSpec;
  labelsOf?: (index: number) => Labels;
  claimTemplates?: PersistentVolumeClaim[];
}

export function podName({ kind, object: { metadata } }: PodSource, index: number): string {
  return kind === 'Pod' || kind === 'DaemonSet' ? metadata.name : `${metadata.name}-${index}`;
}

export function batchOf(source: ValidPodSource): Batch {
  if (source.kind === 'Pod') return { count: 1, template: source.object };
  const { name, namespace } = source.object.metadata;
  const uid = hash('sha1', `${source.kind}/${namespace ?? ''}/${name}`);
  const revision = uid.slice(0, 10);
  const made = (count: number, from?: PodTemplateSpec, labels?: Labels, between?: ObjectMeta): Batch => {
    const mark = [source.object.metadata, between, from?.metadata]
      .map((each) => each?.annotations?.[ANNOTATIONS.notDemand])
      .find((each) => each !== undefined && each !== 'false');
    const metadata = {
      namespace,
      labels: { ...from?.metadata?.labels, ...labels },
      annotations: mark === undefined ? undefined : { [ANNOTATIONS.notDemand]: mark },
      ownerReferences: [{ apiVersion: '', kind: source.kind, name, uid, controller: true }],
    };
    return { count, template: { metadata, spec: from?.spec } };
  };
  const run = (count: number, spec: JobSpec | undefined, between?: ObjectMeta): Batch => {
    const labels = {
      'job-name': name,
      'controller-uid': uid,
      'batch.kubernetes.io/job-name': name,
      'batch.kubernetes.io/controller-uid': uid,
    };
    const batch = made(count, spec?.template, labels, between);
    if (spec?.completionMode !== 'Indexed') return batch;
    return { ...batch, labelsOf: (index) => ({ 'batch.kubernetes.io/job-completion-index': String(index) }) };
  };

  switch (source.kind) {
    case 'Deployment':
      return made(source.object.spec?.replicas ?? 1, source.object.spec?.template, {
        'pod-template-hash': revision,
      });
    case 'ReplicaSet':
    case 'ReplicationController':
      return made(source.object.spec?.replicas ?? 1, source.object.spec?.template);
    case 'DaemonSet':
      return made(1, source.object.spec?.template, { 'controller-revision-hash': revision });
    case 'StatefulSet': {
      const { replicas = 1, template, volumeClaimTemplates } = source.object.spec ?? {};
      return {
        ...made(replicas, template, { 'controller-revision-hash': `${name}-${revision}` }),
        labelsOf: (index) => ({
          'statefulset.kubernetes.io/pod-name': podName(source, index),
          'apps.kubernetes.io/pod-index': String(index),
        }),
        claimTemplates: volumeClaimTemplates,
      };
    }
    case 'Job':
      return run(parallelismOf(source.object), source.object.spec);
    case 'CronJob': {
      const { suspend, jobTemplate: { spec, metadata } = {} } = source.object.spec ?? {};
      return run(suspend ? 0 : parallelismOf({ spec }), spec, metadata);
    }
  }
}

/** One pod of a batch, and its generated PersistentVolumeClaims. A pod without any shares the batch's spec object. */
export function podOf(
  { template: { metadata, spec }, labelsOf, claimTemplates = [] }: Batch,
  name: string,
  index: number,
): { pod: Pod; pvcs: PersistentVolumeClaim[] } {
  const labels = labelsOf ? { ...metadata?.labels, ...labelsOf(index) } : metadata?.labels;
  const pod = { metadata: { ...metadata, name, labels }, spec };
  if (!spec || claimTemplates.length === 0) return { pod, pvcs: [] };
  const own = claimTemplates.map((pvc) => ({
    name: pvc.metadata?.name ?? '',
    persistentVolumeClaim: { claimName: `${pvc.metadata?.name ?? ''}-${name}` },
  }));
  const replaced = new Set(own.map((volume) => volume.name));
  const volumes = [...own, ...(spec.volumes ?? []).filter((volume) => !replaced.has(volume.name))];
  return {
    pod: { ...pod, spec: { ...spec, volumes } },
    pvcs: own.map(({ persistentVolumeClaim }, at) => ({
      metadata: { namespace: metadata?.namespace, name: persistentVolumeClaim.claimName },
      spec: claimTemplates[at]?.spec,
    })),
  };
}
