import type { Informer } from '@ebbtide/controller-kit';
import {
  Accounts,
  homeNamespace,
  isLive,
  type Account,
  type Cluster,
  type NodeClaim,
  type Quotas,
} from '@ebbtide/sdk';
import type { SettingName, Settings } from '@ebbtide/settings';
import type { Hosting } from './hosting';

type QuotaSettings = Settings<'operator' | 'admission' | Extract<SettingName, `quota${string}`>>;

/** The default quotas of an installation that admits accounts beyond its allowlist. */
const PUBLIC_QUOTAS: Quotas = {
  clusters: 10,
  awakeClusters: 5,
  nodes: 20,
  storage: '1Gi',
  volumes: '50Gi',
  requestsPerSecond: 100,
};

/** The cached Accounts, each with its clusters, NodeClaims and quotas. A cluster's owner may have no Account. */
export class AccountCache {
  readonly informer: Informer<Account>;
  readonly clustersOf: (did: string) => Cluster[];
  private readonly claimsOf: (did: string) => NodeClaim[];
  private readonly byDid: (did: string) => Account[];
  private readonly defaults: Quotas;

  constructor(
    private readonly hosting: Hosting,
    private readonly settings: QuotaSettings,
  ) {
    this.informer = hosting.watch(Accounts, { namespace: hosting.namespace });
    this.byDid = this.informer.index(({ spec }) => spec.did);
    this.clustersOf = hosting.clusters.index(({ spec }) => spec.account);
    this.claimsOf = hosting.nodeClaims.index(({ spec }) => spec.account);
    const set = Object.entries({
      clusters: settings.quotaClusters,
      awakeClusters: settings.quotaAwakeClusters,
      nodes: settings.quotaNodes,
      pricePerHour: settings.quotaPricePerHour,
      storage: settings.quotaStorage,
      volumes: settings.quotaVolumes,
      requestsPerSecond: settings.quotaRequestsPerSecond,
    }).filter(([, value]) => value !== undefined);
    this.defaults = { ...(settings.admission !== 'listed' && PUBLIC_QUOTAS), ...Object.fromEntries(set) };
  }

  get(did: string): Account | undefined {
    return this.byDid(did)[0];
  }

  refOf(did: string): { namespace: string; name: string } {
    return { namespace: this.hosting.namespace, name: homeNamespace(did) };
  }

  /** The default quotas do not apply to the operator, who has only the quotas set in the operator's own Account. */
  defaultQuotasOf(did: string): Quotas {
    return did === this.settings.operator ? {} : this.defaults;
  }

  quotasOf(did: string): Quotas {
    return { ...this.defaultQuotasOf(did), ...this.get(did)?.spec.quotas };
  }

  liveClaimsOf(did: string): NodeClaim[] {
    return this.claimsOf(did).filter(isLive);
  }
}
