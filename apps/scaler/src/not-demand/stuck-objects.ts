import { keyOf, type ObjectRef } from '@ebbtide/controller-kit';
import { parallelismOf, type ClusterState } from '@ebbtide/planner';
import { findCondition, nameOf, selects, type Conditioned, type Pod, type Workload } from '@ebbtide/pods';
import { ANNOTATIONS, GROUP, isDeleting, type Kind, type KubeObject } from '@ebbtide/sdk';
import type { ValidatingWebhook } from 'kubernetes-types/admissionregistration/v1';
import type { Namespace } from 'kubernetes-types/core/v1';

export interface APIService extends KubeObject, Conditioned {
  spec?: { service?: ObjectRef };
}

export const APIServices: Kind<APIService> = {
  apiVersion: 'apiregistration.k8s.io/v1',
  kind: 'APIService',
  plural: 'apiservices',
};

interface Webhook extends Pick<
  ValidatingWebhook,
  'name' | 'clientConfig' | 'failurePolicy' | 'namespaceSelector'
> {
  /** The published type lacks `resources`. */
  rules?: { apiGroups?: string[]; operations?: string[]; resources?: string[] }[];
}

export type Subject = Pick<ClusterState, 'namespaces' | 'workloads'>;

/** The aggregated APIs and admission webhooks that a tenant has registered. */
export interface Extensions {
  apiServices: readonly APIService[];
  webhooks: readonly Webhook[];
  selectorOf: (service: ObjectRef) => Record<string, string> | undefined;
}

/** An object on which Kubernetes' controllers can make no progress until some pod responds. */
export interface StuckObject {
  uid: string;
  /** Its kind and name. */
  object: string;
  reason: string;
  /** Whether it may be waiting for a pod that has no node because it is annotated `ebbtide.dev/not-demand`. */
  needsNode: boolean;
  /** What the tenant can do if no pod responds. */
  remedy: string;
}

/** The control plane or Ebbtide removes these finalizers, so they need no pod. */
const BUILT_IN_FINALIZER = new RegExp(
  `^(foregroundDeletion$|orphan$|([\\w.-]+\\.)?(kubernetes\\.io|${GROUP})/)`,
);

/** `notDemand` are the unfinished pods that are annotated `ebbtide.dev/not-demand`. */
export function findStuckObjects(
  { namespaces = [], workloads = [] }: Subject,
  extensions: Extensions,
  notDemand: readonly Pod[],
): StuckObject[] {
  const podBehind = (service: ObjectRef | undefined): Pod | undefined => {
    const matchLabels = (service && notDemand.length > 0 && extensions.selectorOf(service)) || {};
    if (Object.keys(matchLabels).length === 0) return undefined;
    return notDemand.find(
      ({ metadata }) =>
        metadata?.namespace === service?.namespace && selects({ matchLabels }, metadata?.labels),
    );
  };
  const apis = extensions.apiServices.flatMap((api) => {
    const { spec: { service } = {}, metadata: { name = '' } = {} } = api;
    const isUp = messageIf(api, 'Available') !== undefined;
    return service ? { name, service, isUp, pod: podBehind(service) } : [];
  });
  const webhooks = extensions.webhooks.filter(
    (each) => canRefusePods(each) && podBehind(each.clientConfig.service),
  );
  const labels = new Map(
    webhooks.length > 0 ? namespaces.map(({ metadata }) => [metadata?.name, metadata?.labels]) : [],
  );
  return [
    ...namespaces
      .filter(isDeleting)
      .flatMap((namespace) => stuckNamespace(namespace, apis, notDemand.length > 0) ?? []),
    ...(webhooks.length > 0 ? workloads.filter(lacksPods) : []).flatMap((workload) => {
      const own = labels.get(workload.metadata?.namespace);
      const webhook = webhooks.find(({ namespaceSelector = {} }) => selects(namespaceSelector, own));
      return webhook ? stuckWorkload(workload, webhook.name) : [];
    }),
  ];
}

interface AggregatedApi {
  name: string;
  service: ObjectRef;
  isUp: boolean;
  /** The pod behind its Service, if that pod is annotated `ebbtide.dev/not-demand`. */
  pod: Pod | undefined;
}

/** The namespace controller must list every kind that the API server offers, and delete all that it finds. */
function stuckNamespace(
  namespace: Namespace,
  apis: AggregatedApi[],
  hasNotDemand: boolean,
): StuckObject | undefined {
  const { name = '', uid = name } = namespace.metadata ?? {};
  const about = { uid, object: `Namespace ${name}` };
  const discovery = messageIf(namespace, 'NamespaceDeletionDiscoveryFailure');
  const down = apis.filter(({ isUp }) => !isUp);
  // An API that has recovered is still needed until the namespace controller retries, which may take a minute.
  const api =
    down.find(({ pod }) => pod) ??
    down[0] ??
    (discovery === undefined ? undefined : apis.find(({ pod }) => pod));
  if (api)
    return {
      ...about,
      reason: `Its deletion waits for the APIService ${api.name}, which ${api.pod ? `the pod ${nameOf(api.pod)}` : `the Service ${keyOf(api.service)}`} serves.${api.isUp ? '' : ' It does not answer.'}`,
      needsNode: api.pod !== undefined,
      remedy: `Fix what serves it, or run \`kubectl delete apiservice ${api.name}\`.`,
    };
  const failure = discovery ?? messageIf(namespace, 'NamespaceDeletionContentFailure');
  if (failure !== undefined)
    return {
      ...about,
      reason: `Its deletion fails. ${failure}`,
      needsNode: hasNotDemand && failure.includes('webhook'),
      remedy: 'Fix or remove the webhook or API that fails.',
    };
  const finalizers = [
    ...(messageIf(namespace, 'NamespaceFinalizersRemaining') ?? '').matchAll(
      /(\S+) in \d+ resource instances/g,
    ),
  ].flatMap(([, finalizer = '']) => (BUILT_IN_FINALIZER.test(finalizer) ? [] : finalizer));
  if (finalizers.length === 0) return undefined;
  return {
    ...about,
    reason: `Its deletion waits for the finalizer ${finalizers.join(', ')}.`,
    needsNode: hasNotDemand,
    remedy: 'Run the operator that the finalizer belongs to, or remove the finalizer.',
  };
}

function stuckWorkload(workload: Workload, webhook: string): StuckObject {
  const object = `${workload.kind ?? 'Workload'} ${nameOf(workload)}`;
  return {
    uid: workload.metadata?.uid ?? object,
    object,
    reason: `It has no pod, and its pods must be admitted by the webhook ${webhook}, whose own pod is annotated ${ANNOTATIONS.notDemand}.`,
    needsNode: true,
    remedy: 'Fix or remove the webhook.',
  };
}

/** Whether its controller has tried to create a pod and has none. Only a ReplicaSet's status says why. */
export function lacksPods(workload: Workload): boolean {
  if (isDeleting(workload)) return false;
  if (workload.kind === 'ReplicaSet')
    return messageIf(workload, 'ReplicaFailure')?.includes('failed calling webhook') ?? false;
  if (workload.kind === 'StatefulSet')
    return (
      (workload.spec?.replicas ?? 1) > 0 && !!workload.status?.observedGeneration && !workload.status.replicas
    );
  if (workload.kind !== 'Job') return false;
  const { startTime, active, failed, succeeded, uncountedTerminatedPods: uncounted } = workload.status ?? {};
  const counts = [active, failed, succeeded, uncounted?.failed?.length, uncounted?.succeeded?.length];
  return startTime !== undefined && !counts.some(Boolean) && parallelismOf(workload) > 0;
}

function canRefusePods({ failurePolicy, rules = [] }: Webhook): boolean {
  const has = (values: string[] = [], wanted: string[]): boolean =>
    wanted.some((each) => values.includes(each));
  return (
    failurePolicy !== 'Ignore' &&
    rules.some(
      ({ apiGroups, operations, resources }) =>
        has(apiGroups, ['', '*']) && has(operations, ['CREATE', '*']) && has(resources, ['pods', '*', '*/*']),
    )
  );
}

/** The message of a condition, if its status is True. */
export function messageIf(object: Conditioned, type: string): string | undefined {
  const condition = findCondition(object, type);
  return condition && (condition.message ?? '');
}
