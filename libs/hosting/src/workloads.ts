import { setTimeout as sleep } from 'node:timers/promises';
import { Deployments, ifAbsent, keyOf, Pods, type Informer } from '@ebbtide/controller-kit';
import { Clusters, GROUP, LABELS, Volumes, type Cluster } from '@ebbtide/sdk';
import type { PodSettings } from '@ebbtide/settings';
import type { Deployment } from 'kubernetes-types/apps/v1';
import type { Container, Pod } from 'kubernetes-types/core/v1';
import { withRoomForCpuRequest } from './container-resources';
import type { Hosting } from './hosting';
import { StoredSecret } from './stored-secrets';

/** Where each container finds the workload's files. */
export const WORKLOAD_FILES = '/files';
/** Where each container finds the workload's PersistentVolumeClaim, if it has one. */
export const WORKLOAD_DATA = '/data';

export type WorkloadPurpose = 'control-plane' | 'external-secrets' | 'volume-server';

const MANAGER = 'ebbtide';
const NOBODY = 65_534;
/** How long a pod tolerates a lost node. The default would leave a cluster with no control plane for five minutes. */
const LOST_NODE_SECONDS = 30;
/** The time allowed for the kubelet's watch to see a change of the Secret. */
const SECRET_LAG_MS = 250;

export interface Workload {
  files: Record<string, string>;
  /** They start in this order, each once the one before has passed its startup probe. */
  sidecars?: Container[];
  containers: Container[];
  /** Annotations of the Deployment. */
  annotations?: Record<string, string>;
  /** Annotations of the pod. Changing them replaces the pod. */
  podAnnotations?: Record<string, string>;
  /** The Volume that the workload serves, which owns it instead of the Cluster. The PVC has the Volume's name. */
  volume?: { name: string; uid: string };
}

/**
 * One Deployment for each cluster or Volume, in its account's namespace, with one pod or none. Its id is the cluster's
 * id or the Volume's name. Only those that are scaled up are watched, so a sleeping cluster costs no memory here.
 */
export class Workloads {
  private readonly deployments: Informer<Deployment>;
  private readonly pods: Informer<Pod>;
  private readonly deploymentsOf: (id: string) => Deployment[];
  /** Includes terminating pods. */
  private readonly podsOf: (id: string) => Pod[];

  constructor(
    private readonly hosting: Hosting,
    private readonly purpose: WorkloadPurpose,
    private readonly settings: PodSettings,
  ) {
    const ours = `${LABELS.purpose}=${purpose}`;
    this.deployments = hosting.watch(Deployments, { labelSelector: `${ours},${LABELS.awake}=true` });
    this.pods = hosting.watch(Pods, { labelSelector: ours });
    this.deploymentsOf = this.deployments.index(idOf);
    this.podsOf = this.pods.index(idOf);
  }

  ids(): string[] {
    return this.deployments.list().filter(isAwake).map(idOf);
  }

  /** Undefined while it is scaled to zero. */
  deploymentOf(id: string): Deployment | undefined {
    return this.deploymentsOf(id).find(isAwake);
  }

  /** The pod that is running or starting, unless it was created from an earlier pod template. */
  podOf(id: string): Pod | undefined {
    const { metadata, spec } = this.deploymentOf(id) ?? {};
    const wanted = Object.entries(spec?.template.metadata?.annotations ?? {});
    return this.podsOf(id).find(
      (pod) =>
        pod.metadata?.namespace === metadata?.namespace &&
        isLive(pod) &&
        wanted.every(([name, value]) => pod.metadata?.annotations?.[name] === value),
    );
  }

  /** Whether all of the workload's pods have exited. A pod on an unreachable node does not count as exited. */
  hasExited(id: string): boolean {
    return this.podsOf(id).every(hasEnded);
  }

  onChange(handler: (id: string) => void): void {
    this.deployments.onChange((deployment) => handler(idOf(deployment)));
    this.pods.onChange((pod) => handler(idOf(pod)));
  }

  /** Creates or updates the workload's Secret and Deployment. It is idempotent. */
  async start(cluster: Cluster, workload: Workload): Promise<void> {
    const { api } = this.hosting;
    const { volume } = workload;
    const { namespace } = cluster.metadata;
    const id = volume?.name ?? cluster.spec.id;
    const [{ apiVersion, kind }, { name, uid }] = volume ? [Volumes, volume] : [Clusters, cluster.metadata];
    const ownerReferences = [{ apiVersion, kind, name, uid }];
    await this.filesOf(namespace, id).write(api, workload.files, { ownerReferences });
    const labels = {
      [LABELS.purpose]: this.purpose,
      [LABELS.clusterId]: cluster.spec.id,
      ...(volume && { [LABELS.volume]: id }),
    };
    const deployment = {
      metadata: {
        namespace,
        name: this.nameOf(id),
        labels: { ...labels, [LABELS.awake]: 'true' },
        annotations: workload.annotations,
        ownerReferences,
      },
      spec: {
        replicas: 1,
        revisionHistoryLimit: 0,
        // `Recreate` would wait for ever for a pod whose node is gone.
        strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } },
        selector: { matchLabels: labels },
        template: {
          metadata: { labels, annotations: workload.podAnnotations },
          spec: this.podSpec(this.nameOf(id), workload),
        },
      },
    };
    this.deployments.observe(await api.apply(Deployments, deployment, MANAGER));
  }

  /** Scales the Deployment to zero, and deletes the Secret with its files. It is idempotent. */
  async stop(id: string): Promise<void> {
    const { api } = this.hosting;
    const { metadata } = this.deploymentOf(id) ?? {};
    if (!metadata?.namespace) return;
    const patch = { metadata: { labels: { [LABELS.awake]: 'false' } }, spec: { replicas: 0 } };
    const stopped = await api.patch(Deployments, metadata, patch).catch(ifAbsent);
    if (stopped) this.deployments.observe(stopped);
    await this.filesOf(metadata.namespace, id).delete(api);
  }

  /** Replaces one file without a restart, for a program that reloads the file by itself. */
  async updateFile(id: string, name: string, content: string): Promise<void> {
    const { api } = this.hosting;
    const namespace = this.deploymentOf(id)?.metadata?.namespace;
    const secret = namespace ? this.filesOf(namespace, id) : undefined;
    const files = await secret?.read(api);
    if (!secret || !files || files[name] === content) return;
    await secret.patch(api, { [name]: content });
    await sleep(SECRET_LAG_MS);
    // A kubelet refreshes a Secret volume when the pod changes, and otherwise only once a minute.
    const pod = this.podOf(id);
    const annotations = { [`${GROUP}/files-changed-at`]: this.hosting.clock.timestamp() };
    if (pod) await api.patch(Pods, pod.metadata ?? {}, { metadata: { annotations } }).catch(ifAbsent);
  }

  private nameOf(id: string): string {
    return `${this.purpose}-${id}`;
  }

  private filesOf(namespace: string, id: string): StoredSecret<Record<string, string>> {
    return new StoredSecret(namespace, this.nameOf(id), `${this.purpose}-files`);
  }

  private podSpec(secretName: string, { sidecars, containers, volume }: Workload): object {
    const { spec, resources } = this.settings;
    const hardened = (container: Container): Container => ({
      ...container,
      resources: withRoomForCpuRequest(resources[container.name as keyof typeof resources]),
      volumeMounts: [
        { name: 'files', mountPath: WORKLOAD_FILES, readOnly: true },
        { name: 'tmp', mountPath: '/tmp' },
        ...(volume ? [{ name: 'data', mountPath: WORKLOAD_DATA }] : []),
      ],
      terminationMessagePolicy: 'FallbackToLogsOnError',
      securityContext: {
        allowPrivilegeEscalation: false,
        readOnlyRootFilesystem: true,
        // The binary in the official kube-apiserver image has this file capability, and can't be executed without it.
        capabilities: {
          drop: ['ALL'],
          add: container.name === 'kube-apiserver' ? ['NET_BIND_SERVICE'] : undefined,
        },
      },
    });
    const lostNode = ['not-ready', 'unreachable'].map((taint) => ({
      key: `node.kubernetes.io/${taint}`,
      operator: 'Exists',
      effect: 'NoExecute',
      tolerationSeconds: LOST_NODE_SECONDS,
    }));
    return {
      ...spec,
      tolerations: [...lostNode, ...(spec.tolerations ?? [])],
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      // All state is in etcd or on a disk, and an API server asked to stop would wait a minute for its watches.
      terminationGracePeriodSeconds: 1,
      securityContext: {
        runAsNonRoot: true,
        runAsUser: NOBODY,
        runAsGroup: NOBODY,
        ...(volume && { fsGroup: NOBODY, fsGroupChangePolicy: 'OnRootMismatch' }),
        seccompProfile: { type: 'RuntimeDefault' },
      },
      initContainers: sidecars?.map((sidecar) => ({ ...hardened(sidecar), restartPolicy: 'Always' })),
      containers: containers.map(hardened),
      volumes: [
        { name: 'files', secret: { secretName } },
        { name: 'tmp', emptyDir: { sizeLimit: '16Mi' } },
        ...(volume ? [{ name: 'data', persistentVolumeClaim: { claimName: volume.name } }] : []),
      ],
    };
  }
}

function idOf({ metadata }: Deployment | Pod): string {
  return metadata?.labels?.[LABELS.volume] ?? metadata?.labels?.[LABELS.clusterId] ?? keyOf(metadata);
}

function isAwake({ metadata }: Deployment): boolean {
  return metadata?.labels?.[LABELS.awake] === 'true' && !metadata.deletionTimestamp;
}

function isLive(pod: Pod): boolean {
  return !pod.metadata?.deletionTimestamp && !hasEnded(pod);
}

function hasEnded({ status }: Pod): boolean {
  return status?.phase === 'Failed' || status?.phase === 'Succeeded';
}
