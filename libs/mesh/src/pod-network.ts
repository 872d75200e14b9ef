import { createPrivateKey, createPublicKey, randomBytes } from 'node:crypto';
import { createInterface } from 'node:readline';
import type { Duplex } from 'node:stream';
import type { Clock } from '@ebbtide/clock';
import { allOf } from '@ebbtide/concurrency';
import { atStart, Controller } from '@ebbtide/controller-kit';
import { readIfPresent, writeAtomically } from '@ebbtide/files';
import { runScript } from '@ebbtide/processes';
import { addressesOfSlot, probeAddressOfSlot, type ClusterNetwork } from '@ebbtide/sdk';
import type { HostPort } from '@ebbtide/sockets';
import { EndpointDiscovery } from './endpoint-discovery';
import { DIRECT, RELAYED } from './layout';
import { Prober } from './prober';
import { RelayPorts } from './relay-ports';
import {
  changed,
  directEndpoint,
  type Announcement,
  type Peer,
  type Roster,
  type RosterChange,
} from './roster';
import { directScript, firewallScript, pathScript, relayedScript } from './scripts';
import { WireGuard, type Tools, type WireGuardPeer } from './wireguard';

export interface PodNetworkOptions {
  slot: number;
  network: ClusterNetwork;
  apiAddress: string;
  stun: HostPort;
  tools: Tools;
  /** Whether to exchange packets with a peer. Call `wake` when its answers change. */
  admits: (peer: Peer) => boolean;
  report: (message: string) => void;
  clock: Clock;
}

/** The bytes that precede the key in the PKCS #8 encoding of an X25519 key. */
const KEY_PREFIX = Buffer.from('302e020100300506032b656e04220420', 'hex');

/** A node's side of the pod network. While the gateway is unreachable, it keeps the peers that it knew. */
export class PodNetwork {
  /**
   * Resolves once the node is in the roster (the cluster's peer list), has set up every peer, and has reached the
   * relay.
   */
  readonly ready: Promise<unknown>;
  private readonly listed = Promise.withResolvers<undefined>();
  private readonly relayed = Promise.withResolvers<undefined>();
  private readonly publicKey: string;
  private readonly direct: WireGuard;
  private readonly relay: WireGuard;
  private readonly ports = new RelayPorts(RELAYED.port);
  private readonly controller: Controller;
  /** By slot: the key of each peer that has a direct route. */
  private readonly routed = new Map<number, string>();
  private prober: Prober | undefined;
  private discovery: EndpointDiscovery | undefined;
  /** Undefined until the gateway has sent it. Until then, the peers that an earlier run of the agent set up stay. */
  private roster: Roster | undefined;
  private announcements: Duplex | undefined;

  constructor(private readonly options: PodNetworkOptions) {
    const { tools, report, clock } = options;
    this.publicKey = ensureKey(tools.keyFile);
    this.ready = Promise.all([this.listed.promise, this.relayed.promise]);
    this.direct = new WireGuard(DIRECT, tools, () => this.wake());
    this.relay = new WireGuard(RELAYED, tools, () => this.wake());
    const log = {
      warn: (fields: object): void => report(`The pod network is not set up: ${JSON.stringify(fields)}`),
    };
    const spec = { name: 'pod-network', for: atStart(() => ''), reconcile: () => this.reconcile() };
    this.controller = new Controller(spec, log, clock).start();
  }

  /** Takes the stream on which the node announces itself and receives the roster. */
  attachPeers(stream: Duplex): void {
    let roster: Roster = new Map();
    this.announcements = stream;
    this.announce();
    this.discovery?.requestNow();
    createInterface({ input: stream })
      .on('error', () => undefined)
      .on('line', (line) => {
        // Skip a line that was truncated when the stream closed.
        if (!line.endsWith(']}')) return;
        this.roster = roster = changed(roster, JSON.parse(line) as RosterChange);
        this.wake();
      });
  }

  attachRelay(stream: Duplex): void {
    this.ports.attach(stream);
    this.relayed.resolve(undefined);
  }

  wake(): void {
    this.controller.enqueue('');
  }

  private get self(): Announcement {
    return { publicKey: this.publicKey, ...this.discovery?.endpoints };
  }

  private announce(): void {
    if (this.announcements?.writable) this.announcements.write(`${JSON.stringify(this.self)}\n`);
  }

  private async reconcile(): Promise<undefined> {
    const prober = await this.bringUp();
    const { roster, options } = this;
    if (!roster) return;
    const peers = new Map(
      roster.entries().filter(([slot, peer]) => slot !== options.slot && options.admits(peer)),
    );
    prober.follow([...peers.keys()]);
    await allOf([
      this.setRelayedPeers(peers),
      this.setRoutes(peers, prober).then(() => this.setDirectPeers(peers)),
    ]);
    if (roster.get(options.slot)?.publicKey === this.publicKey) this.listed.resolve(undefined);
  }

  private async bringUp(): Promise<Prober> {
    const { slot, network, apiAddress, stun, tools } = this.options;
    if (!this.direct.isUp) this.routed.clear();
    await allOf([
      this.direct.isUp || this.direct.bringUp(directScript(slot, network)),
      this.relay.isUp || this.relay.bringUp(relayedScript(slot, network)),
      this.discovery ?? runScript(tools.bin, firewallScript(slot, apiAddress, network)),
    ]);
    if (!this.discovery) {
      this.discovery = await EndpointDiscovery.start(stun, () => {
        this.announce();
        this.wake();
      });
      this.discovery.requestNow();
    }
    return (this.prober ??= await Prober.start(slot, network, () => this.wake()));
  }

  private async setRelayedPeers(peers: Roster): Promise<void> {
    const wanted = new Map<string, WireGuardPeer>();
    for (const { slot, publicKey } of peers.values())
      wanted.set(publicKey, {
        allowed: rangesOf(slot, this.options.network),
        endpoint: await this.ports.open(slot),
      });
    await this.relay.setPeers(wanted);
    this.ports.keepOnly(peers);
  }

  private setDirectPeers(peers: Roster): Promise<void> {
    const { network } = this.options;
    const settingsOf = (peer: Peer): WireGuardPeer => ({
      allowed: [...rangesOf(peer.slot, network), `${probeAddressOfSlot(peer.slot, network)}/32`],
      endpoint: directEndpoint(this.self, peer, DIRECT.port),
    });
    return this.direct.setPeers(new Map(peers.values().map((peer) => [peer.publicKey, settingsOf(peer)])));
  }

  private async setRoutes(peers: Roster, prober: Prober): Promise<void> {
    const { slot: own, network, tools, report } = this.options;
    for (const [slot, key] of this.routed) if (peers.get(slot)?.publicKey !== key) prober.forget(slot);
    const lost = [...this.routed].filter(([slot]) => !prober.direct.has(slot));
    const gained = [...peers.values()].filter(
      ({ slot }) => prober.direct.has(slot) && !this.routed.has(slot),
    );
    if (lost.length + gained.length === 0) return;
    const scripts = [
      ...lost.map(([slot]) => pathScript(own, slot, false, network)),
      ...gained.map(({ slot }) => pathScript(own, slot, true, network)),
    ];
    await runScript(tools.bin, scripts.join('\n'));
    for (const [slot, key] of lost) {
      this.routed.delete(slot);
      this.direct.invalidate(key);
      if (peers.has(slot)) report(`The path to ${addressesOfSlot(slot, network).address} is relayed.`);
    }
    for (const { slot, publicKey } of gained) {
      this.routed.set(slot, publicKey);
      report(`The path to ${addressesOfSlot(slot, network).address} is direct.`);
    }
    if (lost.length > 0) this.discovery?.requestNow();
  }
}

/** A peer's node address and pod range. WireGuard drops its packets that have any other source address. */
function rangesOf(slot: number, network: ClusterNetwork): string[] {
  const { address, podCidr } = addressesOfSlot(slot, network);
  return [`${address}/32`, podCidr];
}

/** Makes the private key, which never leaves the guest, and returns the public one. */
function ensureKey(file: string): string {
  const stored = Buffer.from(readIfPresent(file) ?? '', 'base64');
  const secret = stored.length === 32 ? stored : randomBytes(32);
  if (secret !== stored) writeAtomically(file, secret.toString('base64'));
  const key = createPrivateKey({ key: Buffer.concat([KEY_PREFIX, secret]), format: 'der', type: 'pkcs8' });
  return createPublicKey(key).export({ format: 'der', type: 'spki' }).subarray(-32).toString('base64');
}
