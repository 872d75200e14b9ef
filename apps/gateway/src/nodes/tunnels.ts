import { connect } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Server } from 'node:tls';
import { Hosting } from '@ebbtide/hosting';
import type { Credential } from '@ebbtide/pki';
import { EbbtideError, isHeld, rentalUid, type TunnelListenerReply } from '@ebbtide/sdk';
import { TunnelServer } from '@ebbtide/tunnel';
import type { FactoryProvider } from '@nestjs/common';
import { InstallationKeys } from '../keys/installation-keys';
import { ListenerCertificate } from '../keys/listener-certificate';
import { GatewaySettings } from '../settings';
import { Uptime } from './uptime';

/** The nodes' tunnels. A tunnel belongs to a claim, and ends when the claim's teardown starts. */
export class Tunnels {
  static readonly provider: FactoryProvider = {
    provide: Tunnels,
    inject: [GatewaySettings, Hosting, InstallationKeys],
    useFactory: async (
      { tunnelAddress }: GatewaySettings,
      hosting: Hosting,
      { tunnelCa }: InstallationKeys,
    ) => {
      const certificate = new ListenerCertificate(tunnelCa, tunnelAddress.host);
      const tunnels = new Tunnels(hosting, await certificate.issue());
      certificate.keepFresh(tunnels.server);
      return tunnels;
    },
  };

  readonly server: Server;
  private readonly tunnels: TunnelServer;
  private uptime: Uptime | undefined;

  constructor(
    private readonly hosting: Hosting,
    tls: Credential & { ca: string },
  ) {
    this.tunnels = new TunnelServer(tls, {
      admits: (uid) => {
        const claim = hosting.claim(uid);
        return claim !== undefined && isHeld(claim);
      },
      openApiServer: (uid) => this.openApiServer(uid),
    });
    this.server = this.tunnels.server.once('listening', () => (this.uptime = new Uptime()));
    hosting.claims.onChange(
      (claim, { deleted }) => (deleted || !isHeld(claim)) && this.tunnels.cut(rentalUid(claim)),
    );
  }

  listener(): TunnelListenerReply {
    if (!this.uptime) throw new EbbtideError('unavailable', 'The gateway takes no tunnels yet.');
    return { upSince: new Date(this.uptime.since()).toISOString() };
  }

  /**
   * The one way into a cluster. `node` is the name or the address that we gave a claim: a Node's own status
   * is the tenant's to write, and is never looked at.
   */
  async dial(clusterId: string, node: string, port: number): Promise<Duplex> {
    const claim = this.hosting
      .claimsOf(clusterId)
      .find((each) => isHeld(each) && [each.metadata.name, each.spec.address].includes(node));
    if (!claim) throw new Error('it is not a node of this cluster');
    return this.tunnels.dial(rentalUid(claim), port);
  }

  private openApiServer(claimUid: string): Duplex | undefined {
    const clusterId = this.hosting.claim(claimUid)?.spec.cluster.id ?? '';
    const address = this.hosting.cluster(clusterId)?.status.instance?.address;
    if (!address) return undefined;
    const { hostname, port } = new URL(address);
    return connect({ host: hostname, port: Number(port), noDelay: true, allowHalfOpen: true });
  }
}
