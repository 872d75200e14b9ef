import { randomUUID } from 'node:crypto';
import { existsSync, rmSync } from 'node:fs';
import { availableParallelism, freemem } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { AuditLogs } from '@ebbtide/archive';
import type { Clock } from '@ebbtide/clock';
import type { Versions } from '@ebbtide/clusters';
import { lastLines, listFolder, readState, writeAtomically, writeState } from '@ebbtide/files';
import { Cgroup, commandLines, Daemon, expendable, Supervisor } from '@ebbtide/processes';
import { formatBytes } from '@ebbtide/sdk';
import { MAIN_VERSION } from '@ebbtide/settings';
import { ControlPlaneSettings } from '../settings';
import { crashOf } from './crash';
import { dataLimitOf, defaultCores, defaultMemory, limitingEnv, type Limits } from './limits';
import { PortLeases } from './port-leases';
import {
  CONTROLLERS,
  PROGRAM_NAMES,
  Runtime,
  type Crash,
  type Description,
  type Instance,
  type Placement,
  type ProgramName,
} from './runtime';
import { bindStateDirToHost, thisHost } from './state-dir';

const HOST = '127.0.0.1';
/** The free memory needed for a start: for this control plane, and for others that are still starting. */
const FREE_MEMORY_BYTES = 768 * 2 ** 20;
/** The socket's path is relative to the programs' working directory, since an absolute one may be too long to bind. */
const ETCD_PROXY = { script: join(import.meta.dirname, '../etcd-proxy/main.js'), socket: 'etcd.sock' };
/** For this long after a start, the CPU limit is doubled, since a request is waiting for the control plane. */
const START_MS = 10_000;
const PATH_SETTINGS = {
  'kube-apiserver': 'kubeApiserver',
  'kube-controller-manager': 'kubeControllerManager',
  'kube-scheduler': 'kubeScheduler',
} as const;

/** The content of `instance.json`. The first release stored no etcd proxy and no limits. */
interface Started {
  instance: Instance;
  port: number;
  programs: Partial<Description['programs']>;
  env: Partial<Description['env']>;
  limits?: Limits;
}

interface Plane extends Started {
  supervisors: Map<ProgramName, Supervisor>;
  crashes: Crash[];
  outOfMemoryKills: number;
  endOfStart?: NodeJS.Timeout;
}

/** Control planes as processes of this host, each with a folder under the state directory. */
export class ProcessRuntime extends Runtime {
  private readonly root: string;
  private readonly held: Set<string>;
  private readonly adoptable = new Map<string, Started>();
  private readonly planes = new Map<string, Plane>();
  private readonly ports: PortLeases;
  private readonly audit: AuditLogs;
  private readonly cgroups: Cgroup;
  private exited: (clusterId: string) => void = () => undefined;

  constructor(
    private readonly settings: ControlPlaneSettings,
    private readonly versions: Versions,
    private readonly clock: Clock,
  ) {
    super();
    const { stateDir, controlPlanePorts } = settings;
    bindStateDirToHost(stateDir, thisHost());
    this.root = join(stateDir, 'control-planes');
    this.ports = new PortLeases(controlPlanePorts);
    this.audit = new AuditLogs(stateDir);
    this.cgroups = new Cgroup(settings.controlPlaneCgroups ?? []);
    this.held = new Set(listFolder(this.root));
    this.writeMissingPidFiles();
    for (const id of this.held) {
      const started = readState<Started>(join(this.root, id, 'instance.json'));
      if (!started || this.daemon(id, 'kube-apiserver').pid() === undefined) continue;
      this.ports.resume(id, started.port);
      this.adoptable.set(id, started);
    }
  }

  clusterIds(): string[] {
    return [...this.held];
  }

  holds(clusterId: string): boolean {
    return this.held.has(clusterId);
  }

  instance(clusterId: string): Instance | undefined {
    const started = this.adoptable.get(clusterId);
    if (started) this.run(clusterId, started);
    return this.planes.get(clusterId)?.instance;
  }

  shortage(): string | undefined {
    if (this.ports.exhausted) return 'Every port in EBBTIDE_CONTROL_PLANE_PORTS is in use.';
    return freemem() < FREE_MEMORY_BYTES ? 'The host is short of memory.' : undefined;
  }

  async start(clusterId: string, describe: (placement: Placement) => Promise<Description>): Promise<void> {
    // Controllers left over from an earlier start would keep calling the old port.
    await this.remove(clusterId);
    this.held.add(clusterId);
    try {
      const folder = join(this.root, clusterId);
      const port = await this.ports.lease(clusterId);
      const auditLog = this.audit.fileOf(clusterId);
      const placement = { folder, auditLog, bind: HOST, port, etcdProxy: ETCD_PROXY };
      const { build, storageLimit, files, programs, env } = await describe(placement);
      for (const [name, content] of Object.entries(files)) writeAtomically(join(folder, name), content);
      const address = `https://${HOST}:${port}`;
      const instance = { id: randomUUID(), address, startedAt: this.clock.now(), build };
      const started = { instance, port, programs, env, limits: this.limit(clusterId, storageLimit) };
      writeState(join(folder, 'instance.json'), started);
      this.run(clusterId, started);
    } catch (error) {
      await this.remove(clusterId);
      throw error;
    }
  }

  startControllers(clusterId: string): void {
    for (const name of CONTROLLERS) this.supervise(clusterId, name);
  }

  folderOf(clusterId: string): string {
    return join(this.root, clusterId);
  }

  updateFile(clusterId: string, name: string, content: string): Promise<void> {
    if (this.instance(clusterId)) writeAtomically(join(this.root, clusterId, name), content);
    return Promise.resolve();
  }

  /** Kills the programs at once: all state is in etcd, and on SIGTERM an API server waits a minute for its watches. */
  async remove(clusterId: string): Promise<void> {
    if (!this.held.has(clusterId)) return;
    const { supervisors, endOfStart } = this.planes.get(clusterId) ?? {};
    clearTimeout(endOfStart);
    this.planes.delete(clusterId);
    this.adoptable.delete(clusterId);
    await Promise.all(
      PROGRAM_NAMES.map((name) => (supervisors?.get(name) ?? this.daemon(clusterId, name)).stop(0)),
    );
    await this.cgroups.child(clusterId).remove();
    this.cgroups.weighAs(this.planes.size);
    rmSync(join(this.root, clusterId), { recursive: true, force: true });
    this.ports.release(clusterId);
    this.held.delete(clusterId);
  }

  crashes(clusterId: string): Crash[] {
    return this.planes.get(clusterId)?.crashes ?? [];
  }

  onChange(handler: (clusterId: string) => void): void {
    this.exited = handler;
  }

  private limit(clusterId: string, storageLimit: number): Limits {
    const memoryBytes = this.settings.controlPlaneMemory ?? defaultMemory(storageLimit);
    const cores = this.settings.controlPlaneCores ?? defaultCores(availableParallelism());
    const cgroup = this.cgroups.child(clusterId);
    cgroup.create();
    const byCgroup = { memory: cgroup.limitMemory(memoryBytes), cpu: cgroup.limitCpu(2 * cores) };
    return { memoryBytes, cores, byCgroup };
  }

  private run(clusterId: string, started: Started): void {
    this.adoptable.delete(clusterId);
    const { limits } = started;
    const cgroup = this.cgroups.child(clusterId);
    this.planes.set(clusterId, {
      ...started,
      supervisors: new Map(),
      crashes: [],
      outOfMemoryKills: cgroup.outOfMemoryKills(),
      endOfStart: limits && setTimeout(() => cgroup.limitCpu(limits.cores), START_MS).unref(),
    });
    this.cgroups.weighAs(this.planes.size);
    this.supervise(clusterId, 'etcd-proxy');
    this.supervise(clusterId, 'kube-apiserver');
  }

  private supervise(clusterId: string, name: ProgramName): void {
    const plane = this.planes.get(clusterId);
    const flags = plane?.programs[name];
    if (!plane || !flags || plane.supervisors.has(name)) return;
    const { limits } = plane;
    const [cwd, cgroup] = [this.folderOf(clusterId), this.cgroups.child(clusterId)];
    const log = join(cwd, `${name}.log`);
    const path = this.programOf(plane.instance.build.version, name);
    const [program, ...args] = expendable([path, ...flags], {
      cgroup: cgroup.folders.filter(existsSync),
      dataLimitBytes: limits && dataLimitOf(name, limits),
    });
    const env = { ...plane.env[name], ...(limits && limitingEnv(name, limits)) };
    const onExit = (how: string): void => {
      const wasOomKilled = limits && cgroup.outOfMemoryKills() > plane.outOfMemoryKills;
      if (wasOomKilled) plane.outOfMemoryKills++;
      const cause = wasOomKilled
        ? `ran out of memory, of which its control plane may have ${formatBytes(limits.memoryBytes)}`
        : how;
      const crash = crashOf(name, this.clock.now(), cause, lastLines(log, 50));
      plane.crashes = [...plane.crashes.filter((each) => each.program !== name), crash];
      this.exited(clusterId);
    };
    const daemon = this.daemon(clusterId, name);
    plane.supervisors.set(name, new Supervisor(daemon, { program, args, env, log, cwd }, onExit));
  }

  /** Writes the missing pid files of programs that were started just before this service was killed. */
  private writeMissingPidFiles(): void {
    if (this.held.size === 0) return;
    const flagValue = `=${this.root}/`;
    for (const [pid, [path = '', ...args]] of commandLines()) {
      const program = args.includes(ETCD_PROXY.script)
        ? 'etcd-proxy'
        : PROGRAM_NAMES.find((name) => name === basename(path));
      const [, file = ''] = args.find((arg) => arg.includes(flagValue))?.split(flagValue) ?? [];
      const [id = ''] = file.split('/');
      if (program && this.held.has(id) && this.daemon(id, program).pid() === undefined)
        this.daemon(id, program).record(pid);
    }
  }

  private programOf(version: string, name: ProgramName): string {
    if (name === 'etcd-proxy') return process.execPath;
    const ownSetting = version === MAIN_VERSION ? this.settings[PATH_SETTINGS[name]] : undefined;
    return ownSetting ?? join(dirname(this.versions.bundleOf(version)), name);
  }

  private daemon(clusterId: string, name: ProgramName): Daemon {
    return new Daemon(join(this.root, clusterId, `${name}.pid`));
  }
}
