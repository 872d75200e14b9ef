import { Clock } from '@ebbtide/clock';
import { KeyedMutex } from '@ebbtide/concurrency';
import { Nodes } from '@ebbtide/controller-kit';
import { AccountCache, Hosting, Tenants } from '@ebbtide/hosting';
import {
  ANY_ZONE,
  EbbtideError,
  isHeld,
  isHibernating,
  isInService,
  isLive,
  LABELS,
  lastSequence,
  MAX_NODES_LIMIT,
  parseLifetime,
  refOf,
  versionOf,
  type Cluster,
  type NodeClaimSpec,
  type ProvisionReply,
  type ProvisionRequest,
  type ReleaseReply,
  type ReleaseRequest,
  type Shape,
} from '@ebbtide/sdk';
import { Handles } from '@ebbtide/service';
import { rentableShapes } from '@ebbtide/settings';
import { Controller } from '@nestjs/common';
import { SignInSecrets } from '../accounts/sign-in-secrets';
import { provisionBackoff } from '../nodeclaims/backoff';
import { NodeClaimStatuses } from '../nodeclaims/nodeclaim-statuses';
import { freeAddresses, freeName } from '../nodeclaims/numbering';
import { Rentals } from '../rentals/rentals';
import { NodeMarketSettings } from '../settings';
import { NodeClaimCreator } from './nodeclaim-creator';
import { whyOverQuota } from './quota';
import { staggeredExpiry } from './staggered-expiry';

const QUOTA_RETRY_MS = 3_000;

type Wanted = Pick<NodeClaimSpec, 'shape' | 'zone' | 'reason' | 'replaces'>;

/** Creates NodeClaims and marks them for release. Neither operation waits for the guest to start or stop. */
@Controller()
export class ProvisioningController {
  private readonly accountMutex = new KeyedMutex();

  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly rentals: Rentals,
    private readonly signIns: SignInSecrets,
    private readonly accounts: AccountCache,
    private readonly creator: NodeClaimCreator,
    private readonly statuses: NodeClaimStatuses,
    private readonly clock: Clock,
  ) {}

  @Handles('ebb.v1.node-market.provision')
  async provision(request: ProvisionRequest): Promise<ProvisionReply> {
    const { cluster: ref, after, shapes: names, zones, reason, replaces } = request;
    if (zones && zones.length !== names.length)
      throw new EbbtideError(
        'invalid',
        `zones must be as long as shapes, with "${ANY_ZONE}" where any will do.`,
      );
    const shapes = names.map((name) => this.shapeNamed(name));
    return this.creator.clusterMutex.run(ref.id, async () => {
      // Bypass the cache. If it had missed an upgrade, the new NodeClaim would be outdated from the start.
      const cluster = await this.hosting.readCluster(ref);
      if (!cluster)
        throw new EbbtideError(
          'not-found',
          `cluster must exist: there is no ${ref.namespace}/${ref.name} with id ${ref.id}.`,
        );
      const obstacle = this.signIns.obstacle(cluster);
      if (obstacle) throw new EbbtideError('conflict', obstacle.message);
      if (!isInService(cluster))
        throw new EbbtideError('conflict', `Cluster ${ref.name} is off or being deleted.`);
      const claims = this.hosting.nodeClaimsOf(ref.id);
      // The request is stale if the sender has missed a NodeClaim or the start of a hibernation, or could not count a
      // node that is waiting for adoption.
      if (
        lastSequence(claims) !== after ||
        isHibernating(cluster) ||
        this.rentals.orphansOf(ref.id).length > 0
      )
        return { outcome: 'stale', claims: [] };
      const notBefore = provisionBackoff(claims)?.notBefore ?? 0;
      if (notBefore > this.clock.now())
        return { outcome: 'backing-off', claims: [], retryAt: new Date(notBefore).toISOString() };
      if (claims.filter(isLive).length + shapes.length > MAX_NODES_LIMIT + (replaces ? 1 : 0)) {
        throw new EbbtideError(
          'conflict',
          `shapes must leave the cluster with at most ${MAX_NODES_LIMIT} nodes.`,
        );
      }
      const written: string[] = [];
      for (const [index, shape] of shapes.entries()) {
        // If a shape has a zone label, its nodes get that zone whichever bidder provides them.
        const zone = zones?.[index] === ANY_ZONE || shape.labels?.[LABELS.zone] ? undefined : zones?.[index];
        const { claim, refusal } = await this.withinQuota(cluster, { shape, zone, reason, replaces });
        if (claim) written.push(claim);
        else if (written.length > 0) break;
        else {
          const retryAt = new Date(this.clock.now() + QUOTA_RETRY_MS).toISOString();
          return { outcome: 'over-quota', claims: [], message: refusal, retryAt };
        }
      }
      return { outcome: 'claimed', claims: written };
    });
  }

  @Handles('ebb.v1.node-market.release')
  async release({
    claimUid,
    reason,
    evict,
    atOnce,
    force,
    hibernate,
  }: ReleaseRequest): Promise<ReleaseReply> {
    const known = this.hosting.nodeClaim(claimUid);
    if (!known)
      throw new EbbtideError('not-found', `claimUid must be the uid of a NodeClaim: none has ${claimUid}.`);
    // A command can arrive after its sender has given up, and the gateway passes requests on again once a wake is over.
    if (hibernate && !(await this.hosting.readCluster(known.spec.cluster))?.status.hibernation)
      throw new EbbtideError(
        'invalid',
        `hibernate must be false: cluster ${known.spec.cluster.name} is awake.`,
      );
    const mode = force ? 'Force' : hibernate ? 'Hibernate' : evict ? 'Evict' : 'IfEmpty';
    const claim = await this.statuses.update(known, (latest) => {
      // A drain in progress is restarted only in a mode that stops its pods sooner.
      const present = latest.status.drain?.mode;
      const overrides = force
        ? present !== mode
        : hibernate && (present === 'IfEmpty' || present === 'Evict');
      const starts = isHeld(latest) && (latest.status.phase !== 'Draining' || overrides);
      if (!starts) return latest.status;
      return {
        ...latest.status,
        phase: 'Draining',
        message: reason,
        drain: { mode, since: this.clock.timestamp(), atOnce },
        kept: undefined,
      };
    });
    return { outcome: isLive(claim) ? 'draining' : 'ended' };
  }

  private shapeNamed(name: string): Shape {
    const shapes = rentableShapes(this.settings);
    const shape = shapes.find((each) => each.name === name);
    if (shape) return shape;
    const examples = shapes.slice(0, 10).map((each) => each.name);
    throw new EbbtideError(
      'invalid',
      `shapes must name the operator's shapes (${examples.join(', ')}), and ${name} is not one.`,
    );
  }

  /**
   * Requests from one account's clusters run one at a time, so that each NodeClaim is counted before the next quota
   * check.
   */
  private async withinQuota(cluster: Cluster, wanted: Wanted): Promise<{ claim?: string; refusal?: string }> {
    const { account } = cluster.spec;
    const quotas = this.accounts.quotasOf(account);
    if ((quotas.nodes ?? quotas.pricePerHour) === undefined)
      return { claim: await this.writeClaim(cluster, wanted) };
    return this.accountMutex.run(account, async () => {
      const live = [...this.accounts.liveClaimsOf(account), ...this.creator.unconfirmedBeside(cluster.spec)];
      const refusal = whyOverQuota(quotas, live, wanted);
      return refusal ? { refusal } : { claim: await this.writeClaim(cluster, wanted) };
    });
  }

  private async writeClaim(cluster: Cluster, wanted: Wanted): Promise<string> {
    const ref = refOf(cluster);
    const nodes = this.tenants.get(ref.id)?.watch(Nodes);
    // A hibernation lists nodes only if the cluster had no Nodes but ours, and none can be created while it sleeps.
    if (!nodes?.current && !cluster.status.hibernation?.nodes.length)
      throw new EbbtideError(
        'unavailable',
        `The Nodes of cluster ${ref.name} can't be read, so no name can be chosen.`,
      );
    const claims = this.hosting.nodeClaimsOf(ref.id);
    // A guest can outlive its NodeClaim, and keeps its name and address until its contract ends.
    const rented = this.rentals.contractsOf(ref.id).map(({ spec }) => spec.claim);
    const names = [
      ...(nodes?.list() ?? []).map(({ metadata }) => metadata?.name ?? ''),
      ...rented.map(({ name }) => name),
    ];
    const lifetimeMs =
      parseLifetime(cluster.spec.scaling?.nodeLifetime ?? '') ?? this.settings.nodeLifetimeMs;
    const claim = await this.creator.create(freeName(ref.name, claims, names), {
      cluster: ref,
      account: cluster.spec.account,
      version: versionOf(cluster),
      nodeGeneration: cluster.status.nodeGeneration,
      ...wanted,
      ...freeAddresses(
        claims,
        rented.flatMap(({ spec }) => spec?.address ?? []),
        cluster.spec.network,
      ),
      network: cluster.spec.network,
      expiresAt: staggeredExpiry(claims, lifetimeMs, this.clock.now()),
    });
    return claim.metadata.name;
  }
}
