import {
  allRunningSince,
  lastTerminationsOf,
  whyPodIsNotRunning,
  Workloads,
  type ContainerTermination,
  type Hosting,
  type Workload,
  type WorkloadPurpose,
} from '@ebbtide/hosting';
import { GROUP } from '@ebbtide/sdk';
import type { PodSettings } from '@ebbtide/settings';
import type { CauseReader, Program, ProgramRunner, ProgramState } from './runner';

const EARLIER_POD = "The volume server's previous pod may still be running, so no new one is started.";

export type Pod = Pick<Workload, 'sidecars' | 'containers' | 'annotations'>;
export type Container = Pod['containers'][number];
/** What every Deployment needs of a program. Its kind makes the containers from the rest. */
export type Deployable = Pick<Program, 'cluster' | 'revision' | 'files' | 'volume'>;

export interface DeploymentKind<P> {
  name: WorkloadPurpose;
  pods: PodSettings;
  podOf(program: P): Pod;
  /** The pod annotation that holds the program's revision. Changing its name would replace every pod. */
  revisionAnnotation?: string;
  /** For a program that listens. */
  port?: number;
  causeIn: CauseReader;
}

export interface DeploymentState extends ProgramState {
  /** The Deployment's annotations. */
  annotations: Pod['annotations'];
  podUid: string | undefined;
  /** Since when all the containers have been running, or Infinity while one is not. */
  allRunningSince: number;
  /** The last exit of each container, oldest first. */
  exits: ContainerTermination[];
}

/** Runs programs as Deployments in the hosting cluster. They outlive this service. */
export class DeploymentRunner<P extends Deployable = Program> implements ProgramRunner<P> {
  /** For what only a control plane needs: replacing one file, and waiting for the previous pod. */
  readonly workloads: Workloads;
  private readonly revisionAnnotation: string;
  /** By program id, the files that this run of the service has written. */
  private readonly written = new Map<string, Program['files']>();

  constructor(
    private readonly kind: DeploymentKind<P>,
    hosting: Hosting,
  ) {
    this.workloads = new Workloads(hosting, kind.name, kind.pods);
    this.revisionAnnotation = kind.revisionAnnotation ?? `${GROUP}/instance`;
  }

  ids(): string[] {
    return this.workloads.ids();
  }

  stateOf(id: string): DeploymentState | undefined {
    const { workloads, kind } = this;
    const [deployment, pod] = [workloads.deploymentOf(id), workloads.podOf(id)];
    if (!deployment) return undefined;
    const running = pod?.status?.containerStatuses?.[0]?.state?.running !== undefined;
    const exits = lastTerminationsOf(pod);
    const [end] = running ? [] : exits;
    const host = pod?.status?.podIP;
    return {
      revision: deployment.spec?.template.metadata?.annotations?.[this.revisionAnnotation],
      running,
      // The pod's IP works as soon as the program listens. A Service's endpoints would lag behind.
      address: host && kind.port ? { host, port: kind.port } : undefined,
      obstacle: whyPodIsNotRunning(deployment, pod),
      lastEnd: end && { how: end.how, cause: end.log.split('\n').map(kind.causeIn).findLast(Boolean) },
      annotations: deployment.metadata?.annotations,
      podUid: pod?.metadata?.uid,
      allRunningSince: allRunningSince(pod),
      exits,
    };
  }

  async run(id: string, program: P): Promise<void> {
    const { cluster, revision, files, volume } = program;
    const [state, written] = [this.stateOf(id), this.written.get(id)];
    if (!state && volume && !this.workloads.hasExited(id)) throw new Error(EARLIER_POD);
    const podAnnotations = { [this.revisionAnnotation]: revision };
    if (!written || state?.revision !== revision)
      await this.workloads.start(cluster, { ...this.kind.podOf(program), podAnnotations, files, volume });
    else
      for (const [name, content] of Object.entries(files))
        if (written[name] !== content) await this.workloads.updateFile(id, name, content);
    this.written.set(id, files);
  }

  stop(id: string): Promise<void> {
    this.written.delete(id);
    return this.workloads.stop(id);
  }

  onChange(handler: (id: string) => void): void {
    this.workloads.onChange(handler);
  }
}

/** Adds a program's arguments and environment to a container. The container's own arguments come first. */
export function containerOf(
  base: Container,
  { args, env, calls }: Pick<Program, 'args' | 'env' | 'calls'>,
): Container {
  const variables = Object.entries({ ...env, ...(calls && blockingProxyEnv(calls)) });
  return {
    ...base,
    // Escape `$`, since Kubernetes would expand `$(NAME)` in an argument.
    args: [...(base.args ?? []), ...args].map((arg) => arg.replaceAll('$', '$$$$')),
    env: variables.map(([name, value]) => ({ name, value })),
  };
}

/** Sends calls to all other hosts to a proxy that does not exist. This is a second barrier, behind the NetworkPolicy. */
function blockingProxyEnv(allowed: string[]): Record<string, string> {
  const proxy = 'http://127.0.0.1:1';
  const hosts = allowed.map((url) => `${new URL(url).hostname}:${new URL(url).port || 443}`);
  return { HTTP_PROXY: proxy, HTTPS_PROXY: proxy, NO_PROXY: hosts.join(',') };
}
