import * as fs from 'node:fs';
import { join } from 'node:path';
import { readIfPresent, writeAtomically } from '@ebbtide/files';
import { run } from '@ebbtide/processes';
import { isPortFree } from '@ebbtide/sockets';
import { cacheDir, SYSTEM_FOLDERS, which, withLock } from '@ebbtide/toolchain';
import type { StackFolder } from './folder';

export const LOOPBACK = '127.0.0.1';
/** Load balancers have the same port numbers as control planes, on this address. */
export const LOAD_BALANCER_HOST = '127.0.0.2';
/** Browsers and curl resolve every name below `localhost` to loopback, but accept no wildcard certificate for it alone. */
export const INGRESS_DOMAIN = 'apps.localhost';
export const MAX_BIDDERS = 8;
export const GUESTS_PER_BIDDER = 30;

/** Below the kernel's ephemeral ports, so that no outgoing connection takes a port of a stack that is stopped. */
const FIRST_PORT = 20_000;
const BLOCK_SIZE = 128;
const BLOCKS = 96;
const OFFSETS = {
  gateway: 0,
  tunnel: 1,
  egress: 2,
  etcd: 3,
  'etcd-peer': 4,
  'kube-apiserver': 5,
  nats: 6,
  plc: 7,
  pds: 8,
  scaler: 9,
  'node-market': 10,
  'cloud-controller': 11,
  secrets: 12,
  vault: 13,
  'vault-peer': 14,
  'gateway-ops': 15,
  'scaler-ops': 16,
  'node-market-ops': 17,
  'cloud-controller-ops': 18,
  'secrets-ops': 19,
  'shared-load-balancers': 20,
  console: 21,
  'control-plane': 22,
  'control-plane-ops': 23,
  ingress: BLOCK_SIZE - 2,
  'ingress-tls': BLOCK_SIZE - 1,
};
const FIRST_BIDDER = 24;
const FIRST_CONTROL_PLANE = FIRST_BIDDER + MAX_BIDDERS;

export type PortName = keyof typeof OFFSETS;

/** A stack's block of ports and its guests' subnet. They never change, because kubeconfigs and DIDs name them. */
export class StackNetwork {
  private readonly base: number;
  readonly bridgeAddress: string;

  constructor(readonly block: number) {
    this.base = FIRST_PORT + block * BLOCK_SIZE;
    this.bridgeAddress = `10.213.${block}.1`;
  }

  /** For the control planes of a stack that serves Ingresses on the last two ports of its block. */
  get controlPlanePorts(): string {
    return `${this.base + FIRST_CONTROL_PLANE}-${this.port('ingress') - 1}`;
  }

  /** For load balancers, which have an address of their own, and for the control planes of a single host. */
  get unnamedPorts(): string {
    return `${this.base + FIRST_CONTROL_PLANE}-${this.base + BLOCK_SIZE - 1}`;
  }

  /** The ports of the stack's own services, at the address that guests call. Only the gateway listens there. */
  get servicesOnBridge(): string {
    return `${this.bridgeAddress}:${this.base}-${this.base + FIRST_BIDDER - 1}`;
  }

  port(name: PortName): number {
    return this.base + OFFSETS[name];
  }

  bidderPort(index: number): number {
    return this.base + FIRST_BIDDER + index;
  }

  address(name: PortName): string {
    return `${LOOPBACK}:${this.port(name)}`;
  }

  /** Describes a port or subnet conflict that would stop the stack from starting, if there is one. */
  async conflict(bidders: number): Promise<string | undefined> {
    const ports = new Map(Object.keys(OFFSETS).map((name) => [name, this.port(name as PortName)]));
    for (let index = 0; index < bidders; index++) ports.set(`bidder-${index + 1}`, this.bidderPort(index));
    for (const [name, port] of ports)
      if (!(await isPortFree(port))) return `Port ${port}, which this stack's ${name} needs, is in use.`;
    const subnet = this.bridgeAddress.replace(/1$/, '0/24');
    const ip = which('ip', SYSTEM_FOLDERS) ?? 'ip';
    const used = await run(ip, ['-oneline', 'address', 'show', 'to', subnet]);
    return used === ''
      ? undefined
      : `The guests' subnet ${subnet} is in use on the interface ${used.split(/\s+/)[1] ?? ''}.`;
  }
}

/** Picks a block that is free now, and that no other stack of this user has, even one that is down. */
export function chooseBlock(folder: StackFolder, keep: (block: number) => void): Promise<void> {
  const registry = join(cacheDir(), 'port-blocks');
  const first = parseInt(folder.bridge.slice(3), 16);
  return withLock('port blocks', async () => {
    for (let attempt = 0; attempt < BLOCKS; attempt++) {
      const block = (first + attempt) % BLOCKS;
      const owner = readIfPresent(join(registry, String(block)));
      if ((owner && fs.existsSync(owner)) || (await new StackNetwork(block).conflict(MAX_BIDDERS))) continue;
      fs.mkdirSync(registry, { recursive: true });
      fs.writeFileSync(join(registry, String(block)), folder.record);
      return keep(block);
    }
    throw new Error(
      `No block of ports from ${FIRST_PORT} up is free. Delete the folder of a stack that you no longer need.`,
    );
  });
}

/** Reserves the port block for a stack. If another stack has it, returns the path of that stack's record instead. */
export function reserveBlock(folder: StackFolder, block: number): Promise<string | undefined> {
  const entry = join(cacheDir(), 'port-blocks', String(block));
  return withLock('port blocks', () => {
    const owner = readIfPresent(entry);
    const isTaken = owner !== undefined && owner !== folder.record && fs.existsSync(owner);
    if (!isTaken) writeAtomically(entry, folder.record);
    return Promise.resolve(isTaken ? owner : undefined);
  });
}
