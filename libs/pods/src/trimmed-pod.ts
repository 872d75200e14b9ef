// The part of a pod that scheduling and scaling depend on. The scaler caches only this part, since the rest, such as a
// container's environment and probes, is most of a pod. The scaler, the planner and this library use these types in
// place of Kubernetes' own, so code that reads another field does not compile until the field is added here.
import type * as core from 'kubernetes-types/core/v1';

export type Container = Pick<core.Container, 'name' | 'image' | 'resources' | 'ports' | 'restartPolicy'>;

export type PodVolume = Pick<core.Volume, 'name' | 'persistentVolumeClaim' | 'ephemeral'>;

export interface PodSpec extends Pick<
  core.PodSpec,
  | 'overhead'
  | 'nodeName'
  | 'nodeSelector'
  | 'affinity'
  | 'tolerations'
  | 'topologySpreadConstraints'
  | 'schedulingGates'
  | 'schedulerName'
  | 'runtimeClassName'
  | 'priority'
  | 'priorityClassName'
  | 'hostNetwork'
  | 'restartPolicy'
  | 'activeDeadlineSeconds'
> {
  containers: Container[];
  initContainers?: Container[];
  volumes?: PodVolume[];
  resources?: core.ResourceRequirements;
}

export type PodCondition = Pick<core.PodCondition, 'type' | 'status' | 'reason' | 'message'>;

export type ContainerStatus = Pick<
  core.ContainerStatus,
  'name' | 'ready' | 'started' | 'restartCount' | 'state' | 'lastState'
>;

export interface PodStatus extends Pick<core.PodStatus, 'phase' | 'message' | 'nominatedNodeName'> {
  conditions?: PodCondition[];
  containerStatuses?: ContainerStatus[];
  initContainerStatuses?: ContainerStatus[];
}

export interface Pod extends Pick<core.Pod, 'apiVersion' | 'kind' | 'metadata'> {
  spec?: PodSpec;
  status?: PodStatus;
}

/** Optional fields must be named too, so that a field can't be added to a type and left out of its copy. */
type EveryField<T> = { [Field in keyof Required<T>]: T[Field] };

export function trimPod({ metadata, spec, status }: Pod): EveryField<Pod> {
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata,
    spec: spec && trimSpec(spec),
    status: status && trimStatus(status),
  };
}

function trimSpec(spec: PodSpec): EveryField<PodSpec> {
  return {
    containers: spec.containers.map(trimContainer),
    initContainers: spec.initContainers?.map(trimContainer),
    volumes: spec.volumes?.map(trimVolume),
    resources: spec.resources,
    overhead: spec.overhead,
    nodeName: spec.nodeName,
    nodeSelector: spec.nodeSelector,
    affinity: spec.affinity,
    tolerations: spec.tolerations,
    topologySpreadConstraints: spec.topologySpreadConstraints,
    schedulingGates: spec.schedulingGates,
    schedulerName: spec.schedulerName,
    runtimeClassName: spec.runtimeClassName,
    priority: spec.priority,
    priorityClassName: spec.priorityClassName,
    hostNetwork: spec.hostNetwork,
    restartPolicy: spec.restartPolicy,
    activeDeadlineSeconds: spec.activeDeadlineSeconds,
  };
}

function trimContainer({ name, image, resources, ports, restartPolicy }: Container): EveryField<Container> {
  return { name, image, resources, ports, restartPolicy };
}

function trimVolume({ name, persistentVolumeClaim, ephemeral }: PodVolume): EveryField<PodVolume> {
  return { name, persistentVolumeClaim, ephemeral };
}

function trimStatus(status: PodStatus): EveryField<PodStatus> {
  return {
    phase: status.phase,
    message: status.message,
    nominatedNodeName: status.nominatedNodeName,
    conditions: status.conditions?.map(trimCondition),
    containerStatuses: status.containerStatuses?.map(trimContainerStatus),
    initContainerStatuses: status.initContainerStatuses?.map(trimContainerStatus),
  };
}

function trimCondition({ type, status, reason, message }: PodCondition): EveryField<PodCondition> {
  return { type, status, reason, message };
}

function trimContainerStatus(status: ContainerStatus): EveryField<ContainerStatus> {
  const { name, ready, started, restartCount, state, lastState } = status;
  return { name, ready, started, restartCount, state, lastState };
}
