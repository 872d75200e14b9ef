import {
  lastTerminationsOf,
  whyPodIsNotRunning,
  Workloads,
  type Hosting,
  type WorkloadPurpose,
} from '@ebbtide/hosting';
import { GROUP } from '@ebbtide/sdk';
import type { PodSettings } from '@ebbtide/settings';
import type { CauseReader, Program, ProgramRunner, ProgramState } from './runner';

/** The pod annotation that holds the program's revision. */
const REVISION = `${GROUP}/instance`;
const EARLIER_POD = 'Its previous pod is not known to have exited.';

export interface DeploymentKind {
  name: WorkloadPurpose;
  pods: PodSettings;
  image: string | undefined;
  /** These come before the arguments of each `Program`. */
  args?: string[];
  /** For a program that listens. */
  port?: number;
  causeIn: CauseReader;
}

/** Runs programs as Deployments in the hosting cluster. They outlive this service. */
export class DeploymentRunner implements ProgramRunner {
  private readonly workloads: Workloads;
  /** By program id, the files that this run of the service has written. */
  private readonly written = new Map<string, Program['files']>();

  constructor(
    private readonly kind: DeploymentKind,
    hosting: Hosting,
  ) {
    this.workloads = new Workloads(hosting, kind.name, kind.pods);
  }

  ids(): string[] {
    return this.workloads.ids();
  }

  stateOf(id: string): ProgramState | undefined {
    const { workloads, kind } = this;
    const [deployment, pod] = [workloads.deploymentOf(id), workloads.podOf(id)];
    if (!deployment) return undefined;
    const running = pod?.status?.containerStatuses?.[0]?.state?.running !== undefined;
    const [end] = running ? [] : lastTerminationsOf(pod);
    const host = pod?.status?.podIP;
    return {
      revision: deployment.spec?.template.metadata?.annotations?.[REVISION],
      running,
      address: host && kind.port ? { host, port: kind.port } : undefined,
      obstacle: whyPodIsNotRunning(deployment, pod),
      lastEnd: end && { how: end.how, cause: end.log.split('\n').map(kind.causeIn).findLast(Boolean) },
    };
  }

  async run(id: string, program: Program): Promise<void> {
    const [state, written] = [this.stateOf(id), this.written.get(id)];
    if (!state && program.volume && !this.workloads.hasExited(id)) throw new Error(EARLIER_POD);
    if (!written || state?.revision !== program.revision) await this.start(program);
    else
      for (const [name, content] of Object.entries(program.files))
        if (written[name] !== content) await this.workloads.updateFile(id, name, content);
    this.written.set(id, program.files);
  }

  stop(id: string): Promise<void> {
    this.written.delete(id);
    return this.workloads.stop(id);
  }

  onChange(handler: (id: string) => void): void {
    this.workloads.onChange(handler);
  }

  private start({ cluster, revision, args, env, files, calls, volume }: Program): Promise<void> {
    const { name, image, args: first = [] } = this.kind;
    const variables = Object.entries({ ...env, ...(calls && blockingProxyEnv(calls)) });
    const container = {
      name,
      image,
      args: [...first, ...args],
      env: variables.map(([variable, value]) => ({ name: variable, value })),
    };
    const podAnnotations = { [REVISION]: revision };
    return this.workloads.start(cluster, { files, containers: [container], podAnnotations, volume });
  }
}

/** Sends calls to all other hosts to a proxy that does not exist. This is a second barrier, behind the NetworkPolicy. */
function blockingProxyEnv(allowed: string[]): Record<string, string> {
  const proxy = 'http://127.0.0.1:1';
  const hosts = allowed.map((url) => `${new URL(url).hostname}:${new URL(url).port || 443}`);
  return { HTTP_PROXY: proxy, HTTPS_PROXY: proxy, NO_PROXY: hosts.join(',') };
}
