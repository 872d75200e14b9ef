import type { Clock } from '@ebbtide/clock';
import { pollUntil } from '@ebbtide/concurrency';
import {
  allRunningSince,
  lastTerminationsOf,
  whyPodIsNotRunning,
  WORKLOAD_FILES,
  Workloads,
  type Hosting,
} from '@ebbtide/hosting';
import { GROUP } from '@ebbtide/sdk';
import { urlOf } from '@ebbtide/sockets';
import type { Container } from 'kubernetes-types/core/v1';
import { ControlPlaneSettings } from '../settings';
import { crashOf } from './crash';
import {
  CONTROLLERS,
  Runtime,
  type Build,
  type Crash,
  type Description,
  type Instance,
  type Placement,
  type ProgramName,
} from './runtime';

const PORT = 6_443;
const PROBE_PATH = '/readyz';
/** The containers of a pod share `/tmp`. */
const ETCD_PROXY = { script: '/app/etcd-proxy/main.js', socket: '/tmp/etcd.sock' };
const STARTED = `${GROUP}/started`;
/** The longest wait for the previous pod to exit. A pod on a lost node never does, and must not block the start. */
const POD_EXIT_TIMEOUT_MS = 10_000;

interface Started {
  format: 1;
  at: number;
  build: Build;
}

/** Control planes as Deployments of the hosting cluster. */
export class KubernetesRuntime extends Runtime {
  private readonly workloads: Workloads;

  constructor(
    private readonly settings: ControlPlaneSettings,
    private readonly hosting: Hosting,
    private readonly clock: Clock,
  ) {
    super();
    this.workloads = new Workloads(hosting, 'control-plane', settings.pods);
  }

  clusterIds(): string[] {
    return this.workloads.ids();
  }

  holds(clusterId: string): boolean {
    return this.workloads.deploymentOf(clusterId) !== undefined;
  }

  instance(clusterId: string): Instance | undefined {
    const deployment = this.workloads.deploymentOf(clusterId);
    const started = JSON.parse(deployment?.metadata?.annotations?.[STARTED] ?? 'null') as Started | null;
    // If the annotation is missing or has an unknown format, the control plane is restarted.
    if (!deployment || started?.format !== 1) return undefined;
    const pod = this.workloads.podOf(clusterId);
    const host = pod?.status?.podIP;
    // Use the pod's IP, which works as soon as the API server listens. A Service's endpoints would lag behind.
    return {
      id: `${pod?.metadata?.uid ?? ''}/${host ?? ''}`,
      address: host && urlOf('https', { host, port: PORT }),
      obstacle: whyPodIsNotRunning(deployment, pod),
      allRunningSince: allRunningSince(pod),
      startedAt: started.at,
      build: started.build,
    };
  }

  /** The hosting cluster's scheduler checks resources. If it can't place the pod, `Instance.obstacle` says why. */
  shortage(): undefined {
    return undefined;
  }

  async start(clusterId: string, describe: (placement: Placement) => Promise<Description>): Promise<void> {
    const cluster = this.hosting.cluster(clusterId);
    if (!cluster) throw new Error('The cluster is gone.');
    const ownImage = this.settings.pods.volumes?.image;
    if (!ownImage) throw new Error('EBBTIDE_PODS has no volumes.image, from which the etcd proxy is run.');
    await this.remove(clusterId);
    const placement = {
      folder: WORKLOAD_FILES,
      bind: '0.0.0.0',
      port: PORT,
      anonymousPath: PROBE_PATH,
      etcdProxy: ETCD_PROXY,
    };
    const { build, files, programs, env } = await describe(placement);
    const images = this.settings.pods.images[build.version as keyof typeof this.settings.pods.images];
    const container = (name: ProgramName): Container => ({
      name,
      ...(name === 'etcd-proxy'
        ? { image: ownImage, command: ['node'] }
        : { image: images?.[name], command: [name] }),
      // Escape `$`, since Kubernetes would expand `$(NAME)` in an argument.
      args: programs[name].map((arg) => arg.replaceAll('$', '$$$$')),
      env: Object.entries(env[name]).map(([variable, value]) => ({ name: variable, value })),
    });
    const apiServer: Container = {
      ...container('kube-apiserver'),
      ports: [{ name: 'api', containerPort: PORT }],
      // The probe delays the controllers' containers. It allows an hour, since a restart won't help while etcd is down.
      startupProbe: {
        httpGet: { scheme: 'HTTPS', port: PORT, path: PROBE_PATH },
        periodSeconds: 1,
        timeoutSeconds: 5,
        failureThreshold: 3_600,
      },
    };
    await pollUntil(() => this.workloads.hasExited(clusterId), { timeoutMs: POD_EXIT_TIMEOUT_MS });
    const started: Started = { format: 1, at: this.clock.now(), build };
    await this.workloads.start(cluster, {
      files,
      sidecars: [container('etcd-proxy'), apiServer],
      containers: CONTROLLERS.map(container),
      annotations: { [STARTED]: JSON.stringify(started) },
      podAnnotations: { [`${GROUP}/build`]: JSON.stringify(build) },
    });
  }

  /** The kubelet starts the controllers once the API server's startup probe passes. */
  startControllers(): void {}

  folderOf(): string {
    return WORKLOAD_FILES;
  }

  updateFile(clusterId: string, name: string, content: string): Promise<void> {
    return this.workloads.updateFile(clusterId, name, content);
  }

  remove(clusterId: string): Promise<void> {
    return this.workloads.stop(clusterId);
  }

  crashes(clusterId: string): Crash[] {
    return lastTerminationsOf(this.workloads.podOf(clusterId)).map(({ container, at, how, log }) =>
      crashOf(container as ProgramName, at, how, log),
    );
  }

  onChange(handler: (clusterId: string) => void): void {
    this.workloads.onChange(handler);
  }
}
