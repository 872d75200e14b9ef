import { setTimeout as sleep } from 'node:timers/promises';
import { Deployments, ifAbsent, keyOf, Pods, type Informer } from '@ebbtide/controller-kit';
import { Clusters, GROUP, LABELS, type Cluster } from '@ebbtide/sdk';
import type { PodSettings } from '@ebbtide/settings';
import type { Deployment } from 'kubernetes-types/apps/v1';
import type { Container, Pod } from 'kubernetes-types/core/v1';
import type { Hosting } from './hosting';
import { StoredSecret } from './stored-secrets';

/** Where each container finds the workload's files. */
export const WORKLOAD_FILES = '/files';

const MANAGER = 'ebbtide';
const NOBODY = 65_534;
/** Kubernetes' own default would leave a cluster without its control plane for five minutes. */
const LOST_NODE_SECONDS = 30;
/** For the kubelet's watch of the Secret to hear of a change. */
const SECRET_LAG_MS = 250;

export interface Workload {
  files: Record<string, string>;
  /** They start in this order, each once the one before has passed its startup probe. */
  sidecars?: Container[];
  containers: Container[];
  /** On the Deployment. */
  annotations?: Record<string, string>;
  /** On the pod, which is replaced when they change. */
  podAnnotations?: Record<string, string>;
}

/**
 * One Deployment for each cluster, in its home, with one pod or none. Only those that are scaled up are watched,
 * so a sleeping cluster costs no memory here. The Cluster owns it, and takes it along when it goes.
 */
export class Workloads {
  private readonly deployments: Informer<Deployment>;
  private readonly pods: Informer<Pod>;
  private readonly deploymentsOf: (clusterId: string) => Deployment[];
  /** Those that are ending too. */
  readonly podsOf: (clusterId: string) => Pod[];

  constructor(
    private readonly hosting: Hosting,
    private readonly purpose: 'control-plane' | 'external-secrets',
    private readonly settings: PodSettings,
  ) {
    const ours = `${LABELS.purpose}=${purpose}`;
    this.deployments = hosting.watch(Deployments, { labelSelector: `${ours},${LABELS.awake}=true` });
    this.pods = hosting.watch(Pods, { labelSelector: ours });
    this.deploymentsOf = this.deployments.index(clusterIdOf);
    this.podsOf = this.pods.index(clusterIdOf);
  }

  clusterIds(): string[] {
    return this.deployments.list().filter(isAwake).map(clusterIdOf);
  }

  /** Undefined while it is scaled to zero. */
  deploymentOf(clusterId: string): Deployment | undefined {
    return this.deploymentsOf(clusterId).find(isAwake);
  }

  /** The one that runs or is on its way, unless it is of an earlier template. */
  podOf(clusterId: string): Pod | undefined {
    const { metadata, spec } = this.deploymentOf(clusterId) ?? {};
    const wanted = Object.entries(spec?.template.metadata?.annotations ?? {});
    return this.podsOf(clusterId).find(
      (pod) =>
        pod.metadata?.namespace === metadata?.namespace &&
        isLive(pod) &&
        wanted.every(([name, value]) => pod.metadata?.annotations?.[name] === value),
    );
  }

  onChange(handler: (clusterId: string) => void): void {
    this.deployments.onChange((deployment) => handler(clusterIdOf(deployment)));
    this.pods.onChange((pod) => handler(clusterIdOf(pod)));
  }

  /** Safe to repeat. */
  async start(cluster: Cluster, workload: Workload): Promise<void> {
    const { api } = this.hosting;
    const { namespace, name, uid } = cluster.metadata;
    const ownerReferences = [{ apiVersion: Clusters.apiVersion, kind: Clusters.kind, name, uid }];
    await this.filesOf(namespace, cluster.spec.id).write(api, workload.files, { ownerReferences });
    const labels = { [LABELS.purpose]: this.purpose, [LABELS.clusterId]: cluster.spec.id };
    const deployment = {
      metadata: {
        namespace,
        name: this.nameOf(cluster.spec.id),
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
          spec: this.podSpec(this.nameOf(cluster.spec.id), workload),
        },
      },
    };
    this.deployments.observe(await api.apply(Deployments, deployment, MANAGER));
  }

  /** Scales it to zero, and removes its files. Safe to repeat. */
  async stop(clusterId: string): Promise<void> {
    const { api } = this.hosting;
    const { metadata } = this.deploymentOf(clusterId) ?? {};
    if (!metadata?.namespace) return;
    const patch = { metadata: { labels: { [LABELS.awake]: 'false' } }, spec: { replicas: 0 } };
    const stopped = await api.patch(Deployments, metadata, patch).catch(ifAbsent);
    if (stopped) this.deployments.observe(stopped);
    await this.filesOf(metadata.namespace, clusterId).delete(api);
  }

  /** For a program that reads the file again by itself. */
  async updateFile(clusterId: string, name: string, content: string): Promise<void> {
    const { api } = this.hosting;
    const namespace = this.deploymentOf(clusterId)?.metadata?.namespace;
    const secret = namespace ? this.filesOf(namespace, clusterId) : undefined;
    const files = await secret?.read(api);
    if (!secret || !files || files[name] === content) return;
    await secret.patch(api, { [name]: content });
    await sleep(SECRET_LAG_MS);
    // A kubelet brings a volume up to date when the pod changes, and otherwise only once a minute.
    const pod = this.podOf(clusterId);
    const annotations = { [`${GROUP}/files-changed-at`]: new Date().toISOString() };
    if (pod) await api.patch(Pods, pod.metadata ?? {}, { metadata: { annotations } }).catch(ifAbsent);
  }

  private nameOf(clusterId: string): string {
    return `${this.purpose}-${clusterId}`;
  }

  private filesOf(namespace: string, clusterId: string): StoredSecret<Record<string, string>> {
    return new StoredSecret(namespace, this.nameOf(clusterId), `${this.purpose}-files`);
  }

  private podSpec(secretName: string, { sidecars, containers }: Workload): object {
    const { spec, resources } = this.settings;
    const confined = (container: Container): Container => ({
      ...container,
      resources: resources[container.name as keyof typeof resources],
      volumeMounts: [
        { name: 'files', mountPath: WORKLOAD_FILES, readOnly: true },
        { name: 'tmp', mountPath: '/tmp' },
      ],
      terminationMessagePolicy: 'FallbackToLogsOnError',
      securityContext: {
        allowPrivilegeEscalation: false,
        readOnlyRootFilesystem: true,
        // The official API server's file carries this capability, and can't be run without it.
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
      // All state is in etcd, and an API server asked to stop would wait a minute for its watches.
      terminationGracePeriodSeconds: 1,
      securityContext: {
        runAsNonRoot: true,
        runAsUser: NOBODY,
        runAsGroup: NOBODY,
        seccompProfile: { type: 'RuntimeDefault' },
      },
      initContainers: sidecars?.map((sidecar) => ({ ...confined(sidecar), restartPolicy: 'Always' })),
      containers: containers.map(confined),
      volumes: [
        { name: 'files', secret: { secretName } },
        { name: 'tmp', emptyDir: { sizeLimit: '16Mi' } },
      ],
    };
  }
}

function clusterIdOf({ metadata }: Deployment | Pod): string {
  return metadata?.labels?.[LABELS.clusterId] ?? keyOf(metadata);
}

function isAwake({ metadata }: Deployment): boolean {
  return metadata?.labels?.[LABELS.awake] === 'true' && !metadata.deletionTimestamp;
}

function isLive({ metadata, status }: Pod): boolean {
  return !metadata?.deletionTimestamp && status?.phase !== 'Failed' && status?.phase !== 'Succeeded';
}
