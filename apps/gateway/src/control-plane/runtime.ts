export type ProgramName = 'kube-apiserver' | 'kube-controller-manager' | 'kube-scheduler';

/** Where a runtime will run a control plane. */
export interface Placement {
  /** The folder in which the programs find their files. */
  folder: string;
  host: string;
  port: number;
}

/** A control plane, as any runtime is given it. */
export interface Description {
  files: Record<string, string>;
  programs: Record<ProgramName, string[]>;
  env: Record<ProgramName, Record<string, string>>;
}

export interface Instance {
  /** Changes whenever the control plane is started with new files. */
  id: string;
  address: string;
  startedAt: number;
}

/** Runs control planes, and keeps them running. They outlive the gateway. */
export abstract class Runtime {
  /** The clusters for which it holds something. */
  abstract clusterIds(): string[];

  /** The cluster's control plane, if it was started, by this run of the gateway or by an earlier one. */
  abstract instance(clusterId: string): Instance | undefined;

  /** Starts the API server. */
  abstract start(
    clusterId: string,
    describe: (placement: Placement) => Promise<Description>,
  ): Promise<Instance>;

  /** Starts the other programs, which come up faster once the API server answers. Safe to repeat. */
  abstract startControllers(clusterId: string): void;

  /** Replaces one of the files of a control plane that runs, for a program that reads it again by itself. */
  abstract updateFile(clusterId: string, name: string, content: string): Promise<void>;

  /** Stops all programs, and gives back the files and the port. Safe to repeat. */
  abstract remove(clusterId: string): Promise<void>;

  /** What the API server last said, if it has ended since it was started. */
  abstract lastFailure(clusterId: string): string | undefined;

  abstract onExit(handler: (clusterId: string) => void): void;
}
