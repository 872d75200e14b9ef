import { Hosting, publicAddressOf, readService } from '@ebbtide/hosting';
import { InstallationKeys, keysSecret, nodeCaOf, trustedCas } from '@ebbtide/keys';
import { certify, fingerprint, parsePublicKey } from '@ebbtide/pki';
import {
  Bus,
  EbbtideError,
  messageOf,
  NETWORK,
  type AgentLogReply,
  type AgentLogRequest,
  type JoinReply,
  type JoinRequest,
  type UnsupportedArchitectureReply,
  type UnsupportedArchitectureRequest,
} from '@ebbtide/sdk';
import { Log, traced, traceOf } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { bearerOf } from '../accounts/tokens';
import { GatewaySettings } from '../settings';

const MAX_TOKEN_LENGTH = 8_192;

/** Issues a guest the certificates for its node name, once node-market has verified it. */
@Injectable()
export class NodeJoiner {
  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly installation: InstallationKeys,
    private readonly bus: Bus,
    private readonly log: Log,
  ) {}

  storeLog(authorization: string | undefined, request: AgentLogRequest): Promise<AgentLogReply> {
    return this.bus.send('ebb.v1.node-market.agent-log', {
      ...request,
      workloadToken: workloadTokenOf(authorization),
    });
  }

  reportArchitecture(
    authorization: string | undefined,
    request: UnsupportedArchitectureRequest,
  ): Promise<UnsupportedArchitectureReply> {
    return this.bus.send('ebb.v1.node-market.unsupported-architecture', {
      ...request,
      workloadToken: workloadTokenOf(authorization),
    });
  }

  join(authorization: string | undefined, request: JoinRequest): Promise<JoinReply> {
    return traced(traceOf(this.hosting.nodeClaim(request.claimUid)), () =>
      this.certify(authorization, request),
    );
  }

  private async certify(
    authorization: string | undefined,
    { claimUid, publicKey, hardware }: JoinRequest,
  ): Promise<JoinReply> {
    const workloadToken = workloadTokenOf(authorization);
    const key = parsePublicKey(publicKey);
    if (!key) throw new EbbtideError('invalid', 'publicKey must be a P-256 public key, as PEM.');
    const { claim } = await this.bus.send('ebb.v1.node-market.admit', {
      claimUid,
      workloadToken,
      key: fingerprint(key),
      hardware,
    });

    const { cluster, address, podCidr, network, shape } = claim.spec;
    const keys = await keysSecret(cluster).read(this.hosting.api);
    if (!keys) throw new EbbtideError('unavailable', 'The cluster has no keys.');
    const { name } = claim.metadata;
    const ca = nodeCaOf(keys);
    const { tunnelCa } = this.installation;
    const identity = { commonName: `system:node:${name}`, organizations: ['system:nodes'] };
    const [clientCertificate, servingCertificate, certificate] = await Promise.all([
      certify(ca, { ...identity, usage: 'client' }, publicKey),
      // The serving certificate omits the node's name, since a tenant could choose a cluster name that makes it
      // another host's.
      certify(ca, { ...identity, hosts: [address], usage: 'server' }, publicKey),
      certify(tunnelCa, { commonName: claimUid, usage: 'client' }, publicKey),
    ]);
    this.log.info({ cluster: cluster.id, claim: name }, 'A guest joined');
    return {
      node: { name, address, podCidr, shape },
      network,
      apiServer: { address: this.settings.advertiseAddress, port: NETWORK.apiPort, ca: trustedCas(keys) },
      kubelet: { clientCertificate, servingCertificate },
      tunnel: { ...this.settings.tunnelAddress, ca: tunnelCa.cert, certificate },
      stun: await this.stunAddress(),
    };
  }

  /** A node works without STUN, so a Service that has no address yet does not keep it from joining. */
  private async stunAddress(): Promise<JoinReply['stun']> {
    const { stunAddress, stunService: name, namespace, tunnelAddress } = this.settings;
    if (stunAddress || !name) return stunAddress ?? tunnelAddress;
    try {
      return publicAddressOf(await readService(this.hosting.api, { namespace, name }));
    } catch (error) {
      this.log.warn(
        { reason: messageOf(error) },
        "A node gets no STUN server, so its pods' traffic will be relayed",
      );
      return tunnelAddress;
    }
  }
}

function workloadTokenOf(authorization: string | undefined): string {
  const token = bearerOf(authorization);
  if (token && token.length <= MAX_TOKEN_LENGTH) return token;
  throw new EbbtideError(
    'unauthorized',
    `Authorization must be "Bearer" and the bidder's workload token, of at most ${MAX_TOKEN_LENGTH} characters.`,
  );
}
