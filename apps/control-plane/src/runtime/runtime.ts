export const CONTROLLERS = ['kube-controller-manager', 'kube-scheduler'] as const;
export const PROGRAM_NAMES = ['etcd-proxy', 'kube-apiserver', ...CONTROLLERS] as const;
export type ProgramName = (typeof PROGRAM_NAMES)[number];
export type KubeProgramName = Exclude<ProgramName, 'etcd-proxy'>;

/** Where a runtime will run a control plane. */
export interface Placement {
  /** The folder in which the programs find their files. */
  folder: string;
  /** The path of an audit log that persists while the cluster sleeps. Without one, audit events go to a webhook. */
  auditLog?: string;
  /** The API server listens here, and the controllers reach it on the loopback interface. */
  bind: string;
  port: number;
  /** The etcd proxy's bundled script, and the Unix socket on which it serves the API server. */
  etcdProxy: { script: string; socket: string };
  /** An API path that must allow anonymous requests, for the startup probe. */
  anonymousPath?: string;
}

/** The version, CA and addresses that a control plane is started with. If any of them changes, it is restarted. */
export interface Build {
  version: string;
  /** The generation of the CA that signs its certificates. */
  ca: number;
  /** Whether it also trusts the next CA, during a rotation. */
  trustsNextCa: boolean;
  /** The addresses in its configuration (egress proxy, advertise address and etcd), as one string for comparison. */
  addresses?: string;
}

/** A control plane's programs, flags and files, in a form that either runtime can run. */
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
  /** The API server's URL. Undefined until its pod has an IP. */
  address: string | undefined;
  /** Why the control plane is not running, if the runtime knows. */
  obstacle?: string;
  /** Since when all its containers have been running, or Infinity while one is not. Absent in the `process` runtime. */
  allRunningSince?: number;
  startedAt: number;
  build: Build;
}

export interface Crash {
  program: ProgramName;
  at: number;
  /** How it ended, and the last error that it logged. */
  message: string;
}

/** Runs control planes and restarts their programs. They keep running when this service restarts. */
export abstract class Runtime {
  /** The clusters for which it holds a program, a file or a port. */
  abstract clusterIds(): string[];

  abstract holds(clusterId: string): boolean;

  /** The cluster's control plane, if it was started. One that an earlier run of this service started is adopted. */
  abstract instance(clusterId: string): Instance | undefined;

  /** The resource that the host lacks for another control plane, as a sentence. Undefined if there is room. */
  abstract shortage(): string | undefined;

  /** Starts the API server and its etcd proxy. */
  abstract start(clusterId: string, describe: (placement: Placement) => Promise<Description>): Promise<void>;

  /** Starts the controller manager and scheduler, which come up faster once the API server is ready. It is idempotent. */
  abstract startControllers(clusterId: string): void;

  /** The folder in which the cluster's programs find their files, as in `Placement.folder`. */
  abstract folderOf(clusterId: string): string;

  /** Replaces one file of a running control plane, for a program that reloads the file by itself. */
  abstract updateFile(clusterId: string, name: string, content: string): Promise<void>;

  /** Stops all programs, deletes their files and releases the port. It is idempotent. */
  abstract remove(clusterId: string): Promise<void>;

  /** The last exit of each program that has exited since the control plane was started, oldest first. */
  abstract crashes(clusterId: string): Crash[];

  /** Calls the handler when a cluster's instance or crashes change for any reason other than a call to this class. */
  abstract onChange(handler: (clusterId: string) => void): void;
}
