import { randomInt, randomUUID } from 'node:crypto';
import { connect, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import type { Server } from 'node:tls';
import { egressAddressOf } from '@ebbtide/clusters';
import { pollUntil } from '@ebbtide/concurrency';
import { Hosting } from '@ebbtide/hosting';
import { InstallationKeys, ListenerCertificate } from '@ebbtide/keys';
import type { Credential } from '@ebbtide/pki';
import { EbbtideError, isHeld, rentalUid, type NodeClaim, type TunnelListenerReply } from '@ebbtide/sdk';
import { gauge, Log, traced, traceOf } from '@ebbtide/service';
import { urlOf, type HostPort } from '@ebbtide/sockets';
import {
  LANES,
  TunnelServer,
  closingOf,
  type Closing,
  type AgentService,
  type Channel,
  type Lane,
  isRefusedByNode,
} from '@ebbtide/tunnel';
import type { FactoryProvider } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { GatewaySettings } from '../settings';
import { Replicas } from './replicas';
import { isReachedFromAnyNode, nodeClaimAt } from './targets';
import { holderOf, TunnelHolders } from './tunnel-holders';
import { Uptime } from './uptime';

/** The time for a node to reconnect to another replica after its own has stopped, and for the annotation to change. */
const MOVE_MS = 3_000;
/** Used in place of another replica's URL when this replica has the node's tunnel. */
const HERE = 'here';

/**
 * Accepts and dials through the nodes' tunnels. A tunnel belongs to a NodeClaim, and is closed when its teardown
 * starts.
 */
export class Tunnels {
  static readonly provider: FactoryProvider = {
    provide: Tunnels,
    inject: [GatewaySettings, Hosting, InstallationKeys, Log],
    useFactory: async (settings: GatewaySettings, hosting: Hosting, keys: InstallationKeys, log: Log) => {
      const { tunnelAddress, replicaAddress } = settings;
      const certificate = new ListenerCertificate(keys.tunnelCa, tunnelAddress.host);
      const replicas = new Replicas(keys.egressCa, egressAddressOf(settings).host);
      const self = replicaAddress && urlOf('https', replicaAddress);
      const tunnels = new Tunnels(hosting, await certificate.issue(), replicas, self, log);
      certificate.keepFresh(tunnels.server);
      return tunnels;
    },
  };

  readonly server: Server;
  /** The handler for the streams that nodes open on each channel. */
  readonly channels: Partial<Record<Channel, (claimUid: string, stream: Duplex) => void>> = {};
  /** The handler for a node's connections to this port that are not tunnels, which volumes and images use. */
  onPlainConnection = (_claimUid: string, socket: Socket): void => void socket.destroy();
  private readonly tunnels: TunnelServer;
  /** Empty for a gateway that has no other replica. */
  private readonly holders = new Map<Lane, TunnelHolders>();
  /** For each stream through another replica: the call that asks it how the stream ended. */
  private readonly forwarded = new WeakMap<Duplex, () => Promise<Duplex>>();
  /** The streams of other replicas that have just ended, by their ids. */
  private readonly ended = new LRUCache<string, Duplex>({ max: 1_000, ttl: 10_000 });
  private uptime: Uptime | undefined;

  constructor(
    private readonly hosting: Hosting,
    tls: Credential & { ca: string },
    private readonly replicas: Replicas,
    private readonly self: string | undefined,
    log: Log,
  ) {
    this.tunnels = new TunnelServer(tls, {
      admits: (uid) => {
        const claim = hosting.nodeClaim(uid);
        return claim !== undefined && isHeld(claim);
      },
      openApiServer: (uid) => this.openApiServer(uid),
      channel: (uid, channel, stream) => this.channels[channel]?.(uid, stream),
      plain: (uid, socket) => this.onPlainConnection(uid, socket),
      opened: (uid, lane) => {
        const claim = hosting.nodeClaim(uid);
        const fields = { cluster: claim?.spec.cluster.id, claim: claim?.metadata.name, lane };
        traced(traceOf(claim), () => log.info(fields, 'A tunnel opened'));
        this.holders.get(lane)?.opened(uid);
      },
      closed: (uid, lane) => this.holders.get(lane)?.closed(uid),
    });
    if (self)
      for (const lane of LANES)
        this.holders.set(lane, new TunnelHolders(hosting, lane, self, (uid) => this.tunnels.cut(uid, lane)));
    this.server = this.tunnels.server.once('listening', () => (this.uptime = new Uptime(hosting.clock)));
    hosting.nodeClaims.onChange((claim, { deleted }) => {
      if (deleted || !isHeld(claim)) for (const lane of LANES) this.tunnels.cut(rentalUid(claim), lane);
    });
    gauge('tunnels', 'Tunnels that this replica holds', [], (set) => set({}, this.tunnels.count));
  }

  stopListening(): void {
    this.tunnels.stopListening();
  }

  listener(): TunnelListenerReply {
    if (!this.uptime) throw new EbbtideError('unavailable', 'The gateway is not listening for tunnels yet.');
    return { upSince: new Date(this.uptime.since()).toISOString(), now: this.hosting.clock.timestamp() };
  }

  /** Connects to one of a cluster's nodes or pods, whichever replica holds the node's tunnel. */
  async dial(clusterId: string, { host, port }: HostPort, lane: Lane = 'main'): Promise<Duplex> {
    const claim = nodeClaimAt(this.hosting.nodeClaimsOf(clusterId), host);
    if (!claim) throw new Error('it is not a node of this cluster');
    const address = host === claim.metadata.name ? claim.spec.address : host;
    return this.dialThrough(claim, { host: address, port }, lane);
  }

  /** The host may also be outside the cluster. It is then dialed from a node, and never from the hosting network. */
  async dialForApiServer(clusterId: string, target: HostPort): Promise<Duplex> {
    const all = this.hosting.nodeClaimsOf(clusterId);
    if (!isReachedFromAnyNode(target.host, all[0]?.spec.network)) return this.dial(clusterId, target);
    const claims = all.filter((each) => isHeld(each) && this.holderNow(rentalUid(each), 'main'));
    const claim = claims[randomInt(claims.length || 1)];
    if (!claim) throw new Error('addresses outside the cluster are called from a node, and it has none');
    return this.dialThrough(claim, target, 'main');
  }

  dialAgent(claim: NodeClaim, service: AgentService): Promise<Duplex> {
    return this.dialThrough(claim, { host: service, port: 1 }, 'main');
  }

  /**
   * Dials through a tunnel of this replica, without forwarding. The caller has checked which cluster the node belongs
   * to.
   */
  async dialHeld(claimUid: string, target: HostPort, lane: Lane, id?: string): Promise<Duplex> {
    const stream = await this.tunnels.dial(claimUid, target, lane);
    const remember = (): unknown => id && this.ended.set(id, stream);
    return id ? stream.once('end', remember).once('close', remember) : stream;
  }

  /** How the pod closed a stream that has ended. Undefined if it may have read all that it was sent. */
  async closingOf(stream: Duplex): Promise<Closing | undefined> {
    const ask = this.forwarded.get(stream);
    if (!ask) return closingOf(stream);
    const answer = await ask()
      .then(text)
      .catch(() => undefined);
    return answer === 'idle' || answer === 'reset' ? answer : undefined;
  }

  /** The same, for the stream that another replica has dialled with this id. */
  async closingOfForwarded(id: string): Promise<Closing | undefined> {
    const stream = this.ended.get(id);
    return stream && closingOf(stream);
  }

  /** Opens a stream to the packet relay of the other replica that holds this node's tunnel. */
  async reachRelay(claimUid: string): Promise<Duplex> {
    const holder = this.holderNow(claimUid, 'bulk');
    if (!holder || holder === HERE) throw new Error('the node has no tunnel');
    return this.replicas.call(holder, { claimUid });
  }

  private dialThrough(claim: NodeClaim, target: HostPort, lane: Lane): Promise<Duplex> {
    const claimUid = rentalUid(claim);
    const dialAt = (holder: string | undefined): Promise<Duplex> =>
      holder && holder !== HERE
        ? this.dialForwarded(holder, claimUid, { ...target, lane })
        : this.dialHeld(claimUid, target, lane);
    const tried = this.holderNow(claimUid, lane);
    return dialAt(tried).catch(async (error: unknown) => {
      // If the node itself answered, its tunnel has not moved and a retry would not help.
      if (!this.self || isRefusedByNode(error)) throw error;
      if (!(await pollUntil(() => this.holderNow(claimUid, lane) !== tried, { timeoutMs: MOVE_MS })))
        throw error;
      return dialAt(this.holderNow(claimUid, lane));
    });
  }

  private async dialForwarded(
    holder: string,
    claimUid: string,
    dial: HostPort & { lane: Lane },
  ): Promise<Duplex> {
    const id = randomUUID();
    const stream = await this.replicas.call(holder, { claimUid, dial: { ...dial, id } });
    // It names no node, so that it can never be taken for a call to a node's packet relay.
    this.forwarded.set(stream, () => this.replicas.call(holder, { claimUid: 'none', closingOf: id }));
    return stream;
  }

  private holderNow(uid: string, lane: Lane): string | undefined {
    if (this.tunnels.holds(uid, lane)) return HERE;
    const claim = this.hosting.nodeClaim(uid);
    const holder = claim && holderOf(claim, lane);
    return this.self && holder !== this.self ? holder : undefined;
  }

  private openApiServer(claimUid: string): Duplex | undefined {
    const clusterId = this.hosting.nodeClaim(claimUid)?.spec.cluster.id ?? '';
    const address = this.hosting.cluster(clusterId)?.status.instance?.address;
    if (!address) return undefined;
    const { hostname, port } = new URL(address);
    // TCP keep-alive detects an API server's pod that disappeared without closing its connections.
    const keepAlive = { keepAlive: true, keepAliveInitialDelay: 10_000 };
    return connect({ host: hostname, port: Number(port), noDelay: true, allowHalfOpen: true, ...keepAlive });
  }
}
