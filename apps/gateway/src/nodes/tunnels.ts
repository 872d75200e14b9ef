import { connect } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Server } from 'node:tls';
import { pollUntil, urlOf } from '@ebbtide/host';
import { Hosting } from '@ebbtide/hosting';
import type { Credential } from '@ebbtide/pki';
import { EbbtideError, isHeld, rentalUid, type TunnelListenerReply } from '@ebbtide/sdk';
import { gauge, Log, traced, traceOf } from '@ebbtide/service';
import { TunnelServer } from '@ebbtide/tunnel';
import type { FactoryProvider } from '@nestjs/common';
import { InstallationKeys } from '../keys/installation-keys';
import { ListenerCertificate } from '../keys/listener-certificate';
import { egressAddressOf, GatewaySettings } from '../settings';
import { Replicas } from './replicas';
import { holderOf, TunnelHolders } from './tunnel-holders';
import { Uptime } from './uptime';

/** For a node whose replica has stopped to dial another, and for that to be noted. */
const MOVE_MS = 3_000;

/** The nodes' tunnels. A tunnel belongs to a claim, and ends when the claim's teardown starts. */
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
  private readonly tunnels: TunnelServer;
  /** Undefined for a gateway that has no other replica. */
  private readonly holders: TunnelHolders | undefined;
  private uptime: Uptime | undefined;

  constructor(
    private readonly hosting: Hosting,
    tls: Credential & { ca: string },
    private readonly replicas: Replicas,
    self: string | undefined,
    log: Log,
  ) {
    this.tunnels = new TunnelServer(tls, {
      admits: (uid) => {
        const claim = hosting.claim(uid);
        return claim !== undefined && isHeld(claim);
      },
      openApiServer: (uid) => this.openApiServer(uid),
      opened: (uid) => {
        const claim = hosting.claim(uid);
        const fields = { cluster: claim?.spec.cluster.id, claim: claim?.metadata.name };
        traced(traceOf(claim), () => log.info(fields, 'A tunnel opened'));
        this.holders?.opened(uid);
      },
      closed: (uid) => this.holders?.closed(uid),
    });
    if (self) this.holders = new TunnelHolders(hosting, self, (uid) => this.tunnels.cut(uid), log);
    this.server = this.tunnels.server.once('listening', () => (this.uptime = new Uptime()));
    hosting.claims.onChange(
      (claim, { deleted }) => (deleted || !isHeld(claim)) && this.tunnels.cut(rentalUid(claim)),
    );
    gauge('tunnels', 'Tunnels that this replica holds', [], (set) => set({}, this.tunnels.count));
  }

  listener(): TunnelListenerReply {
    if (!this.uptime) throw new EbbtideError('unavailable', 'The gateway takes no tunnels yet.');
    return { upSince: new Date(this.uptime.since()).toISOString() };
  }

  /**
   * The one way into a cluster, whichever replica holds the tunnel. `node` is the name or the address that we
   * gave a claim: a Node's own status is the tenant's to write, and is never looked at.
   */
  async dial(clusterId: string, node: string, port: number): Promise<Duplex> {
    const claim = this.hosting
      .claimsOf(clusterId)
      .find((each) => isHeld(each) && [each.metadata.name, each.spec.address].includes(node));
    if (!claim) throw new Error('it is not a node of this cluster');
    const uid = rentalUid(claim);
    if (!this.holders) return this.dialHeld(uid, port);
    const tried = this.holderNow(uid);
    return this.dialAt(tried, uid, port).catch(async (error: unknown) => {
      if (!(await pollUntil(() => this.holderNow(uid) !== tried, { timeoutMs: MOVE_MS }))) throw error;
      return this.dialAt(this.holderNow(uid), uid, port);
    });
  }

  /** For another replica, which has checked whose node it is. It is never passed on a second time. */
  dialHeld(claimUid: string, port: number): Promise<Duplex> {
    return this.tunnels.dial(claimUid, port);
  }

  private holderNow(uid: string): string | undefined {
    const claim = this.hosting.claim(uid);
    if (this.tunnels.holds(uid)) return this.holders?.self;
    return claim && holderOf(claim) !== this.holders?.self ? holderOf(claim) : undefined;
  }

  private dialAt(holder: string | undefined, uid: string, port: number): Promise<Duplex> {
    return holder && holder !== this.holders?.self
      ? this.replicas.dial(holder, uid, port)
      : this.dialHeld(uid, port);
  }

  private openApiServer(claimUid: string): Duplex | undefined {
    const clusterId = this.hosting.claim(claimUid)?.spec.cluster.id ?? '';
    const address = this.hosting.cluster(clusterId)?.status.instance?.address;
    if (!address) return undefined;
    const { hostname, port } = new URL(address);
    // A pod that vanishes closes no connection.
    const keepAlive = { keepAlive: true, keepAliveInitialDelay: 10_000 };
    return connect({ host: hostname, port: Number(port), noDelay: true, allowHalfOpen: true, ...keepAlive });
  }
}
