import type { Clock } from '@ebbtide/clock';
import { pollUntil } from '@ebbtide/concurrency';
import { WORKLOAD_FILES, type Hosting } from '@ebbtide/hosting';
import { containerOf, DeploymentRunner, type Container, type Deployable, type Pod } from '@ebbtide/programs';
import { GROUP } from '@ebbtide/sdk';
import { urlOf } from '@ebbtide/sockets';
import { ControlPlaneSettings } from '../settings';
import { causeIn, crashOf } from './crash';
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
const STARTED = `${GROUP}/started`;
/** The longest wait for the previous pod to exit. A pod on a lost node never does, and must not block the start. */
const POD_EXIT_TIMEOUT_MS = 10_000;

const PLACEMENT: Placement = {
  folder: WORKLOAD_FILES,
  bind: '0.0.0.0',
  port: PORT,
  anonymousPath: PROBE_PATH,
  // The containers of a pod share `/tmp`.
  etcdProxy: { script: '/app/etcd-proxy/main.js', socket: '/tmp/etcd.sock' },
};

interface Started {
  format: 1;
  at: number;
  build: Build;
}

/** Control planes as Deployments of the hosting cluster. */
export class KubernetesRuntime extends Runtime {
  private readonly runner: DeploymentRunner<Deployable & Description>;

  constructor(
    private readonly settings: ControlPlaneSettings,
    private readonly hosting: Hosting,
    private readonly clock: Clock,
  ) {
    super();
    const kind = {
      name: 'control-plane',
      port: PORT,
      revisionAnnotation: `${GROUP}/build`,
      causeIn,
    } as const;
    this.runner = new DeploymentRunner<Deployable & Description>(
      { ...kind, pods: settings.pods, podOf: this.podOf.bind(this) },
      hosting,
    );
  }

  clusterIds(): string[] {
    return this.runner.ids();
  }

  holds(clusterId: string): boolean {
    return this.runner.stateOf(clusterId) !== undefined;
  }

  instance(clusterId: string): Instance | undefined {
    const state = this.runner.stateOf(clusterId);
    const started = JSON.parse(state?.annotations?.[STARTED] ?? 'null') as Started | null;
    // If the annotation is missing or has an unknown format, the control plane is restarted.
    if (!state || started?.format !== 1) return undefined;
    const { podUid = '', address, obstacle, allRunningSince } = state;
    return {
      id: `${podUid}/${address?.host ?? ''}`,
      address: address && urlOf('https', address),
      obstacle,
      allRunningSince,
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
    if (!this.settings.pods.volumes?.image)
      throw new Error('EBBTIDE_PODS has no volumes.image, from which the etcd proxy is run.');
    await this.remove(clusterId);
    const description = await describe(PLACEMENT);
    await pollUntil(() => this.runner.workloads.hasExited(clusterId), { timeoutMs: POD_EXIT_TIMEOUT_MS });
    await this.runner.run(clusterId, {
      ...description,
      cluster,
      revision: JSON.stringify(description.build),
    });
  }

  /** The kubelet starts the controllers once the API server's startup probe passes. */
  startControllers(): void {}

  folderOf(): string {
    return WORKLOAD_FILES;
  }

  updateFile(clusterId: string, name: string, content: string): Promise<void> {
    return this.runner.workloads.updateFile(clusterId, name, content);
  }

  remove(clusterId: string): Promise<void> {
    return this.runner.stop(clusterId);
  }

  crashes(clusterId: string): Crash[] {
    const exits = this.runner.stateOf(clusterId)?.exits ?? [];
    return exits.map(({ container, at, how, log }) => crashOf(container as ProgramName, at, how, log));
  }

  onChange(handler: (clusterId: string) => void): void {
    this.runner.onChange(handler);
  }

  private podOf({ build, programs, env }: Description): Pod {
    const { images, volumes } = this.settings.pods;
    const container = (name: ProgramName): Container => {
      const image =
        name === 'etcd-proxy' ? volumes?.image : images[build.version as keyof typeof images]?.[name];
      const command = [name === 'etcd-proxy' ? 'node' : name];
      return containerOf({ name, image, command }, { args: programs[name], env: env[name] });
    };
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
    const started: Started = { format: 1, at: this.clock.now(), build };
    return {
      sidecars: [container('etcd-proxy'), apiServer],
      containers: CONTROLLERS.map(container),
      annotations: { [STARTED]: JSON.stringify(started) },
    };
  }
}
