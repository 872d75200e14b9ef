import { accountSecret, expiresAtOf, expiryWarning, stateOf } from '@ebbtide/authorization';
import { VolumeCache } from '@ebbtide/clusters';
import { Hosting, AccountCache } from '@ebbtide/hosting';
import { AGENT_OF, MarketReader, principalsOf } from '@ebbtide/market';
import {
  EbbtideError,
  isDeleting,
  messageOf,
  type Account,
  type AccountReport,
  type AssociationReport,
  type ClusterRef,
  type NarrowToken,
} from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { PublicCertificate } from '../public-certificate/public-certificate';
import { GatewaySettings } from '../settings';
import { AccountAllowlist } from './account-allowlist';
import { visibleTo } from './token-scope';

/** Builds the reports on an account's state, quotas and association with the operator. */
@Injectable()
export class AccountReports {
  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly accounts: AccountCache,
    private readonly allowlist: AccountAllowlist,
    private readonly reader: MarketReader,
    private readonly volumes: VolumeCache,
    private readonly certificate: PublicCertificate,
  ) {}

  /** Reads only the informers' caches. For a narrow token, only the clusters that it reaches are counted. */
  of(account: Account, token?: NarrowToken): AccountReport {
    const { did, handle, suspended } = account.spec;
    const clusters = visibleTo(token, this.accounts.clustersOf(did));
    const counts = ({ spec }: { spec: { cluster: ClusterRef } }): boolean =>
      !token || clusters.some((cluster) => cluster.spec.id === spec.cluster.id);
    const claims = this.accounts.liveClaimsOf(did).filter(counts);
    const volumes = this.volumes.ofAccount(did).filter(counts);
    const sum = (numbers: number[]): number => Number(numbers.reduce((a, b) => a + b, 0).toFixed(9));
    return {
      account: did,
      handle,
      state: isDeleting(account) ? 'deleting' : suspended ? 'suspended' : 'active',
      operator: did === this.settings.operator,
      admitted: this.allowlist.allows(did),
      admission: this.allowlist.admissionOf(did),
      authorization: account.status.authorization ?? 'None',
      ...this.expiry(account.status.authorizationExpiresAt),
      quotas: this.accounts.quotasOf(did),
      used: {
        clusters: clusters.length,
        awakeClusters: clusters.filter(({ status }) => status.instance).length,
        nodes: claims.length,
        pricePerHour: sum(claims.map(({ spec }) => spec.shape.pricePerHour)),
        storage: sum(clusters.map(({ status }) => status.storage?.bytes ?? 0)),
        volumes: sum(volumes.map(({ status }) => status.capacity ?? 0)),
      },
    };
  }

  /** Reads the account's authorization from its Secret, since the Account's status may be out of date. */
  async own(did: string, token?: NarrowToken): Promise<AccountReport> {
    const account = this.accounts.get(did);
    if (!account) throw new EbbtideError('unauthorized', `Account ${did} was deleted.`);
    // A namespace that is being deleted loses our RoleBinding, so the read may be forbidden.
    const signIn = await accountSecret(did)
      .read(this.hosting.api)
      .catch((error: unknown) => (isDeleting(account) ? undefined : Promise.reject(error)));
    const gatewayCertificate =
      did === this.settings.operator && !token ? this.certificate.report() : undefined;
    return {
      ...this.of(account, token),
      gatewayCertificate,
      authorization: stateOf(signIn),
      ...this.expiry(expiresAtOf(signIn)),
    };
  }

  private expiry(at: string | undefined): Partial<AccountReport> {
    return { authorizationExpiresAt: at, authorizationWarning: expiryWarning(at, this.hosting.clock.now()) };
  }

  /** Reads the association from the public atproto records, as a bidder would. */
  async association(did: string): Promise<AssociationReport> {
    const { operator } = this.settings;
    if (!operator || operator === did) return { operator, state: 'not-needed' };
    const alias = AGENT_OF + operator;
    try {
      const { aliases, pds } = await this.reader.identities.resolve(did, 'fresh');
      if ((await principalsOf(this.reader, did)).includes(operator))
        return { operator, alias, state: 'associated' };
      if (aliases.includes(alias)) return { operator, alias, state: 'needs-endorsement' };
      return { operator, alias, state: 'needs-alias', identity: { pds, aliases } };
    } catch (error) {
      throw new EbbtideError('unavailable', `The account's association can't be read. ${messageOf(error)}.`);
    }
  }
}
