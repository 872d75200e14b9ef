export const CONTROLLERS = ['kube-controller-manager', 'kube-scheduler'] as const;
export const PROGRAM_NAMES = ['etcd-proxy', 'kube-apiserver', ...CONTROLLERS] as const;
export type ProgramName = (typeof PROGRAM_NAMES)[number];
export type KubeProgramName = Exclude<ProgramName, 'etcd-proxy'>;

/** Where a runtime will run a control plane. */
export interface Placement {
  /** The folder in which the programs find their files. */
  folder: string;
  /** A file that outlasts a sleep. Without one, audit events are sent to the gateway. */
  auditLog?: string;
  /** The API server listens here, and the controllers reach it on the loopback interface. */
  bind: string;
  port: number;
  /** The built etcd proxy, which Node runs, and the Unix socket at which the API server calls it. */
  etcdProxy: { script: string; socket: string };
  /** A path that answers with no credentials, for a probe. */
  openPath?: string;
}

/** What a control plane is started as. When another is wanted, it is started anew. */
export interface Build {
  version: string;
  /** The generation of the CA that signs its certificates. */
  ca: number;
  /** During a rotation: it also trusts the next CA. */
  trustsNextCa: boolean;
  /** The addresses that are in its files: the egress proxy's, its own, and the way to etcd. */
  addresses?: string;
}

/** A control plane, as any runtime is given it. */
export interface Description {
  build: Build;
  /** The most bytes that its cluster may store. */
  storageLimit: number;
  files: Record<string, string>;
  programs: Record<ProgramName, string[]>;
  env: Record<ProgramName, Record<string, string>>;
}

export interface Instance {
  /** Changes whenever the control plane is started with new files, or at another address. */
  id: string;
  /** Undefined until it has one. */
  address: string | undefined;
  /** What keeps it from running, if the runtime knows. */
  obstacle?: string;
  /** Since when all its programs have run, if the runtime starts them itself. Infinity while one does not. */
  wholeSince?: number;
  startedAt: number;
  build: Build;
}

export interface Crash {
  program: ProgramName;
  at: number;
  /** How it ended, and the last error that it logged. */
  message: string;
}

/** Runs control planes, and keeps them running. They outlive the gateway. */
export abstract class Runtime {
  /** The clusters for which it holds a program, a file or a port. */
  abstract clusterIds(): string[];

  abstract holds(clusterId: string): boolean;

  /** The cluster's control plane, if it was started. One that an earlier run of the gateway started is adopted. */
  abstract instance(clusterId: string): Instance | undefined;

  /** Why one more control plane can't be started now, if it can't. */
  abstract shortage(): string | undefined;

  /** Starts the API server and its etcd proxy. */
  abstract start(clusterId: string, describe: (placement: Placement) => Promise<Description>): Promise<void>;

  /** Starts the other programs, which come up faster once the API server answers. Safe to repeat. */
  abstract startControllers(clusterId: string): void;

  /** The `folder` of the cluster's placement. */
  abstract folderOf(clusterId: string): string;

  /** Replaces one of the files of a control plane that runs, for a program that reads it again by itself. */
  abstract updateFile(clusterId: string, name: string, content: string): Promise<void>;

  /** Stops all programs, and gives back the files and the port. Safe to repeat. */
  abstract remove(clusterId: string): Promise<void>;

  /** The last end of each program that has ended since the control plane was started, oldest first. */
  abstract crashes(clusterId: string): Crash[];

  /** Of a cluster's instance or crashes, by anything but our own call. */
  abstract onChange(handler: (clusterId: string) => void): void;
}
