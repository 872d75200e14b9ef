import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadKubeconfig, type KubeAccess } from '@ebbtide/controller-kit';
import { writeAtomically } from '@ebbtide/files';
import {
  down,
  listProcesses,
  LOOPBACK,
  readRecord,
  StackFolder,
  StackNetwork,
  up,
  type StackSession,
} from '@ebbtide/local-stack';
import { GatewayClient, type Cluster, type CreateClusterRequest } from '@ebbtide/sdk';
import { StockControlPlane } from '../stock-control-plane';
import { until } from '../until';
import { processesNaming } from './processes';

const LIMIT_MS = 120_000;

/** A stack, by default with no bidder, and the stock control planes that share its etcd. */
export class Rig {
  readonly gateway: GatewayClient;
  private readonly stocks: StockControlPlane[] = [];

  private constructor(
    readonly stack: StackFolder,
    readonly session: StackSession,
    readonly signal: AbortSignal,
  ) {
    this.gateway = new GatewayClient({ ...session, ca: fs.readFileSync(session.caFile, 'utf8') });
  }

  static async with<T>(signal: AbortSignal, work: (rig: Rig) => Promise<T>, bidders = 0): Promise<T> {
    const stack = new StackFolder(fs.mkdtempSync(join(tmpdir(), 'ebbtide-bench-')));
    let rig: Rig | undefined;
    try {
      rig = new Rig(stack, (await up(stack, { bidders, egress: false, signal })).session, signal);
      return await work(rig);
    } finally {
      for (const stock of rig?.stocks ?? []) await stock.stop();
      await down(stack);
      fs.rmSync(stack.path, { recursive: true, force: true });
    }
  }

  /** A new one, with no data. Ports are taken from the end of the range, since the gateway leases from its start. */
  async stock(): Promise<StockControlPlane> {
    const ports = new StackNetwork(readRecord(this.stack).block).controlPlanePorts;
    const address = { host: LOOPBACK, port: Number(ports.split('-')[1]) - this.stocks.length };
    const stock = await StockControlPlane.prepare(this.stack, `stock-${this.stocks.length}`, address);
    this.stocks.push(stock);
    return stock;
  }

  /** Resolves when the cluster is Ready. */
  async create(
    name: string,
    sleepAfter: string,
    settings: Partial<CreateClusterRequest> = {},
  ): Promise<Cluster> {
    await this.gateway.createCluster({ ...settings, name, sleepAfter });
    return this.ready(name);
  }

  ready(name: string): Promise<Cluster> {
    return this.when(name, ({ status }) => status.phase === 'Ready');
  }

  /** Resolves when the cluster is asleep and its programs have ended. */
  async asleep(name: string): Promise<Cluster> {
    const cluster = await this.when(name, ({ status }) => status.reason === 'asleep');
    await until(`${name}'s programs to end`, () => this.pidsOf(cluster).length === 0, this.signal, 100);
    return cluster;
  }

  /** The owner's way in, through the front. */
  async access(name: string): Promise<KubeAccess> {
    const file = this.stack.run('bench.kubeconfig');
    writeAtomically(file, await this.gateway.kubeconfig(name));
    return loadKubeconfig(file);
  }

  pidsOf({ spec }: Cluster): number[] {
    return processesNaming(`/${spec.id}/`);
  }

  /** Of one of the stack's own processes. */
  pid(name: string): number {
    const found = listProcesses(this.stack).find((each) => each.name === name);
    if (!found) throw new Error(`The stack's ${name} is not running.`);
    return found.pid;
  }

  private when(name: string, holds: (cluster: Cluster) => boolean): Promise<Cluster> {
    return this.gateway.until(
      name,
      (change) => change.type === 'cluster' && holds(change.cluster) && change.cluster,
      AbortSignal.any([this.signal, AbortSignal.timeout(LIMIT_MS)]),
    );
  }
}
