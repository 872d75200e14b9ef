import type { CronJob, Job } from 'kubernetes-types/batch/v1';
import type { DaemonSet, Deployment, ReplicaSet, StatefulSet } from 'kubernetes-types/apps/v1';
import type * as core from 'kubernetes-types/core/v1';
import type { RuntimeClass } from 'kubernetes-types/node/v1';
import type { PriorityClass } from 'kubernetes-types/scheduling/v1';
import type { StorageClass } from 'kubernetes-types/storage/v1';
import type * as z from 'zod';
import { count, flag, integer, labels, list, mapping, metadata, quantities, some, text } from './fields';
import { pvcSpec, nodeSelector, podSpec, tolerations } from './pod-schema';

export interface PodSources {
  Pod: core.Pod;
  Deployment: Deployment;
  ReplicaSet: ReplicaSet;
  ReplicationController: core.ReplicationController;
  StatefulSet: StatefulSet;
  DaemonSet: DaemonSet;
  Job: Job;
  CronJob: CronJob;
}

export interface Others {
  Namespace: core.Namespace;
  LimitRange: core.LimitRange;
  ResourceQuota: core.ResourceQuota;
  RuntimeClass: RuntimeClass;
  PriorityClass: PriorityClass;
  PersistentVolumeClaim: core.PersistentVolumeClaim;
  PersistentVolume: core.PersistentVolume;
  StorageClass: StorageClass;
}

export interface Kind {
  groups: string[];
  schema: z.ZodType;
  global?: true;
}

const CORE = [''];
const APPS = ['apps', 'extensions'];

const template = mapping({ metadata: metadata.optional(), spec: podSpec });
const replicated = mapping({ replicas: count.optional(), template });
const job = some({ parallelism: count, completions: count, suspend: flag, completionMode: text }).extend({
  template,
});
const pvc = some({ metadata, spec: pvcSpec });

function kind(groups: string[], fields: z.ZodRawShape): Kind {
  return { groups, schema: mapping({ metadata, ...fields }) };
}

function clusterScoped(groups: string[], fields: z.ZodRawShape): Kind {
  return { ...kind(groups, fields), global: true };
}

/** The kinds that make pods. */
export const POD_SOURCES: Record<keyof PodSources, Kind> = {
  Pod: kind(CORE, { spec: podSpec, status: some({ phase: text }).optional() }),
  Deployment: kind(APPS, { spec: replicated }),
  ReplicaSet: kind(APPS, { spec: replicated }),
  ReplicationController: kind(CORE, { spec: replicated }),
  StatefulSet: kind(APPS, { spec: replicated.extend({ volumeClaimTemplates: list(pvc).optional() }) }),
  DaemonSet: kind(APPS, { spec: mapping({ template }) }),
  Job: kind(['batch'], {
    spec: job,
    status: some({ succeeded: count, conditions: list(some({ type: text, status: text })) }).optional(),
  }),
  CronJob: kind(['batch'], {
    spec: mapping({
      suspend: flag.optional(),
      jobTemplate: mapping({ metadata: metadata.optional(), spec: job }),
    }),
  }),
};

/** The kinds that affect whether pods are admitted and where they fit. */
export const OTHERS: Record<keyof Others, Kind> = {
  Namespace: clusterScoped(CORE, {}),
  LimitRange: kind(CORE, {
    spec: some({
      limits: list(
        some({
          min: quantities,
          max: quantities,
          default: quantities,
          defaultRequest: quantities,
          maxLimitRequestRatio: quantities,
        }).extend({ type: text }),
      ),
    }).optional(),
  }),
  ResourceQuota: kind(CORE, {
    spec: some({
      hard: quantities,
      scopes: list(text),
      scopeSelector: some({
        matchExpressions: list(mapping({ scopeName: text, operator: text, values: list(text).optional() })),
      }),
    }).optional(),
  }),
  RuntimeClass: clusterScoped(['node.k8s.io'], {
    overhead: some({ podFixed: quantities }).optional(),
    scheduling: some({ nodeSelector: labels, tolerations }).optional(),
  }),
  PriorityClass: clusterScoped(['scheduling.k8s.io'], {
    value: integer.default(0),
    globalDefault: flag.optional(),
  }),
  PersistentVolumeClaim: kind(CORE, { spec: pvc.shape.spec, status: some({ phase: text }).optional() }),
  PersistentVolume: clusterScoped(CORE, {
    spec: some({
      nodeAffinity: some({ required: nodeSelector }),
      csi: some({ driver: text, volumeHandle: text }),
    }).optional(),
  }),
  StorageClass: clusterScoped(['storage.k8s.io'], {
    provisioner: text.optional(),
    allowedTopologies: list(
      some({ matchLabelExpressions: list(mapping({ key: text, values: list(text) })) }),
    ).optional(),
  }),
};

const KINDS = new Map<unknown, Kind>(Object.entries({ ...POD_SOURCES, ...OTHERS }));

/** Undefined for an unknown kind, and for a custom resource that has the name of a built-in kind. */
export function kindOf({ apiVersion, kind }: { apiVersion?: unknown; kind?: unknown }): Kind | undefined {
  const known = KINDS.get(kind);
  if (typeof apiVersion !== 'string') return known;
  const group = apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
  return known?.groups.includes(group) ? known : undefined;
}

const SPELLINGS = new Map(
  ['List', ...KINDS.keys()].map((name) => [String(name).toLowerCase(), String(name)]),
);

/** The kind that an unknown one seems to be a misspelling of. Custom resources, whose group has a dot, are excluded. */
export function intendedKind(apiVersion: unknown, kind: string): string | undefined {
  const folded = kind.normalize('NFKC').toLowerCase();
  const intended = SPELLINGS.get(folded.replace(/[^a-z]/g, ''));
  const isCustom =
    typeof apiVersion === 'string' && apiVersion.includes('.') && !kindOf({ apiVersion, kind: intended });
  return isCustom ? undefined : intended;
}
