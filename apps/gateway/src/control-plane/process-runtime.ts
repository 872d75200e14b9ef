import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import {
  Daemon,
  isPortFree,
  Keeper,
  lastLines,
  listFolder,
  readState,
  Turns,
  writeAtomically,
  writeState,
} from '@ebbtide/host';
import { Injectable } from '@nestjs/common';
import { GatewaySettings } from '../settings';
import { Runtime, type Description, type Instance, type Placement, type ProgramName } from './runtime';

const HOST = '127.0.0.1';
const CONTROLLERS = ['kube-controller-manager', 'kube-scheduler'] as const;

interface Started {
  instance: Instance;
  port: number;
  programs: Description['programs'];
  env?: Description['env'];
}

interface Plane extends Started {
  keepers: Map<ProgramName, Keeper>;
  failure?: string;
}

/** Control planes as processes of this host, each with a folder under the state directory. */
@Injectable()
export class ProcessRuntime extends Runtime {
  private readonly root: string;
  private readonly planes = new Map<string, Plane>();
  private readonly ports = new Map<string, number>();
  private readonly leasing = new Turns();
  private exited: (clusterId: string) => void = () => undefined;

  constructor(private readonly settings: GatewaySettings) {
    super();
    this.root = join(settings.stateDir, 'control-planes');
    for (const id of this.clusterIds()) {
      const started = readState<Started>(join(this.root, id, 'instance.json'));
      if (started && this.daemon(id, 'kube-apiserver').pid() !== undefined) this.run(id, started);
    }
  }

  clusterIds(): string[] {
    return listFolder(this.root);
  }

  instance(clusterId: string): Instance | undefined {
    return this.planes.get(clusterId)?.instance;
  }

  async start(
    clusterId: string,
    describe: (placement: Placement) => Promise<Description>,
  ): Promise<Instance> {
    // Controllers left by an earlier start would keep calling its port.
    await this.remove(clusterId);
    const folder = join(this.root, clusterId);
    const port = await this.leasing.take('ports', () => this.lease(clusterId));
    const { files, programs, env } = await describe({ folder, host: HOST, port });
    for (const [name, content] of Object.entries(files)) writeAtomically(join(folder, name), content);
    const started = {
      instance: { id: randomUUID(), address: `https://${HOST}:${port}`, startedAt: Date.now() },
      port,
      programs,
      env,
    };
    writeState(join(folder, 'instance.json'), started);
    this.run(clusterId, started);
    return started.instance;
  }

  startControllers(clusterId: string): void {
    for (const name of CONTROLLERS) this.keep(clusterId, name);
  }

  updateFile(clusterId: string, name: string, content: string): Promise<void> {
    if (this.planes.has(clusterId)) writeAtomically(join(this.root, clusterId, name), content);
    return Promise.resolve();
  }

  /** Kills at once: all state is in etcd, and an API server asked to stop would wait a minute for its watches. */
  async remove(clusterId: string): Promise<void> {
    const keepers = this.planes.get(clusterId)?.keepers;
    this.planes.delete(clusterId);
    const names = [...CONTROLLERS, 'kube-apiserver'] as const;
    await Promise.all(names.map((name) => (keepers?.get(name) ?? this.daemon(clusterId, name)).stop(0)));
    rmSync(join(this.root, clusterId), { recursive: true, force: true });
    this.ports.delete(clusterId);
  }

  lastFailure(clusterId: string): string | undefined {
    return this.planes.get(clusterId)?.failure;
  }

  onExit(handler: (clusterId: string) => void): void {
    this.exited = handler;
  }

  private run(clusterId: string, started: Started): void {
    this.ports.set(clusterId, started.port);
    this.planes.set(clusterId, { ...started, keepers: new Map() });
    this.keep(clusterId, 'kube-apiserver');
  }

  private keep(clusterId: string, name: ProgramName): void {
    const plane = this.planes.get(clusterId);
    if (!plane || plane.keepers.has(name)) return;
    const { kubeApiserver, kubeControllerManager, kubeScheduler } = this.settings;
    const paths = {
      'kube-apiserver': kubeApiserver,
      'kube-controller-manager': kubeControllerManager,
      'kube-scheduler': kubeScheduler,
    };
    const log = join(this.root, clusterId, `${name}.log`);
    const spec = { program: paths[name], args: plane.programs[name], env: plane.env?.[name] ?? {}, log };
    const onExit = (): void => {
      if (name === 'kube-apiserver') plane.failure = lastLines(log, 1).slice(0, 512);
      this.exited(clusterId);
    };
    plane.keepers.set(name, new Keeper(this.daemon(clusterId, name), spec, onExit));
  }

  private async lease(clusterId: string): Promise<number> {
    const { first, last } = this.settings.controlPlanePorts;
    const taken = new Set(this.ports.values());
    for (let port = first; port <= last; port++) {
      if (taken.has(port) || !(await isPortFree(port))) continue;
      this.ports.set(clusterId, port);
      return port;
    }
    throw new Error(
      `No port from ${first} to ${last} is free. The operator can widen EBBTIDE_CONTROL_PLANE_PORTS.`,
    );
  }

  private daemon(clusterId: string, name: ProgramName): Daemon {
    return new Daemon(join(this.root, clusterId, `${name}.pid`));
  }
}
