import { existsSync, rmSync } from 'node:fs';
import { pollUntil } from '@ebbtide/concurrency';
import { Daemon, run, runScript, shellQuote, Supervisor } from '@ebbtide/processes';
import { isListening } from '@ebbtide/sockets';

export interface WireGuardPeer {
  allowed: string[];
  endpoint?: string;
}

/** Where a node's programs are, and where they keep their files. */
export interface Tools {
  /** Has `wg`, `wireguard-go`, `busybox` and `iptables-restore`. */
  bin: string;
  logs: string;
  run: string;
  keyFile: string;
}

const START_MS = 60_000;

/** One WireGuard interface, in the kernel if it supports that, and otherwise in wireguard-go. It outlives the agent. */
export class WireGuard {
  private readonly daemon: Daemon;
  private supervisor: Supervisor | undefined;
  /** By public key. Undefined until the interface is set up, and again if it is lost. */
  private peers: Map<string, WireGuardPeer | undefined> | undefined;

  constructor(
    private readonly link: { name: string; port: number },
    private readonly tools: Tools,
    private readonly onLost: () => void,
  ) {
    this.daemon = new Daemon(`${tools.run}/${link.name}.pid`);
  }

  get isUp(): boolean {
    return this.peers !== undefined;
  }

  /** `script` gives the interface its addresses and routes. */
  async bringUp(script: string): Promise<void> {
    const { name, port } = this.link;
    if (!(await this.usesKernel())) await this.startInUserSpace();
    const present = await runScript(
      this.tools.bin,
      `wg set ${name} listen-port ${port} private-key ${shellQuote(this.tools.keyFile)}\n${script}\nwg show ${name} peers`,
    );
    this.peers = new Map(present.match(/\S+/g)?.map((key) => [key, undefined]));
  }

  /** Only what has changed is set, so an endpoint that WireGuard has learned by itself stays. */
  async setPeers(wanted: ReadonlyMap<string, WireGuardPeer>): Promise<void> {
    const { peers } = this;
    if (!peers) throw new Error(`${this.link.name} is down.`);
    const gone = [...peers.keys()].filter((key) => !wanted.has(key));
    const fresh = [...wanted].filter(
      ([key, peer]) => JSON.stringify(peers.get(key)) !== JSON.stringify(peer),
    );
    if (gone.length + fresh.length === 0) return;
    for (const [key] of fresh) peers.set(key, undefined);
    await run(`${this.tools.bin}/wg`, [
      ...['set', this.link.name],
      ...gone.flatMap((key) => ['peer', key, 'remove']),
      ...fresh.flatMap(([key, { allowed, endpoint }]) => [
        ...['peer', key, 'allowed-ips', allowed.join(',')],
        ...(endpoint ? ['endpoint', endpoint] : []),
      ]),
    ]);
    for (const key of gone) peers.delete(key);
    for (const [key, peer] of fresh) peers.set(key, peer);
  }

  /** The next `setPeers` sets this peer's endpoint again. */
  invalidate(key: string): void {
    if (this.peers?.has(key)) this.peers.set(key, undefined);
  }

  private async usesKernel(): Promise<boolean> {
    if (this.supervisor || this.daemon.pid() !== undefined) return false;
    if (existsSync(`/proc/sys/net/ipv4/conf/${this.link.name}`)) return true;
    return runScript(this.tools.bin, `busybox ip link add ${this.link.name} type wireguard`).then(
      () => true,
      () => false,
    );
  }

  private async startInUserSpace(): Promise<void> {
    const { name } = this.link;
    const [path, log] = [`/var/run/wireguard/${name}.sock`, `${this.tools.logs}/${name}.log`];
    if (!this.supervisor && this.daemon.pid() === undefined) rmSync(path, { force: true });
    const spec = { program: `${this.tools.bin}/wireguard-go`, args: ['--foreground', name], env: {}, log };
    this.supervisor ??= new Supervisor(this.daemon, spec, () => {
      this.peers = undefined;
      this.onLost();
    });
    if (!(await pollUntil(() => isListening({ path }), { timeoutMs: START_MS })))
      throw new Error(`The kernel has no WireGuard, and wireguard-go does not start. See ${log}.`);
  }
}
