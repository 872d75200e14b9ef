import { Clock } from '@ebbtide/clock';
import { OwnedClusters } from '@ebbtide/clusters';
import {
  ClusterAddress,
  ClusterName,
  clusterPath,
  EbbtideError,
  OWNER_GRANT,
  ShareName,
  ShareRequest,
  type Cluster,
  type CredentialReply,
  type Grant,
  type GrantReport,
  type NarrowToken,
} from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Body, Controller, Delete, Get, HttpCode, Param, Post, UseGuards } from '@nestjs/common';
import { AccountAccess } from '../accounts/access';
import { AccountResolver } from '../accounts/account-resolver';
import { Account, AccountGuard, Admits, Caller, Narrow, Needs } from '../accounts/account.guard';
import { Tokens, type Person } from '../accounts/tokens';
import { GatewaySettings, pinnedCaOf } from '../settings';
import {
  grantNamed,
  grantOfPerson,
  reportOf,
  requireGrantOfToken,
  withGrant,
  withoutGrant,
  withShare,
} from './grants';
import { Addressed, Named } from './parameters';
import { Shares } from './shares';

const CREDENTIAL_MS = 600_000;

/** Shares clusters with other accounts. Each account gets its own grant, and uses it with short-lived tokens. */
@Controller('v1')
@UseGuards(AccountGuard)
export class SharesController {
  constructor(
    private readonly settings: GatewaySettings,
    private readonly clusters: OwnedClusters,
    private readonly shares: Shares,
    private readonly resolver: AccountResolver,
    private readonly access: AccountAccess,
    private readonly tokens: Tokens,
    private readonly clock: Clock,
  ) {}

  /** Lists the clusters that other accounts share with the caller. */
  @Get('shared')
  list(@Account() account: string): Cluster[] {
    return this.shares.list(account);
  }

  /** Shares a cluster with an account, or changes that account's role. */
  @Post('clusters/:name/shares')
  @Admits('person')
  @HttpCode(200)
  async share(
    @Account() owner: string,
    @Named() { name }: ClusterName,
    @Body(validated(ShareRequest)) { account, role }: ShareRequest,
  ): Promise<GrantReport> {
    await this.clusters.get(owner, name);
    const person = await this.resolver.findAllowed(account);
    if (person.did === owner)
      throw new EbbtideError('invalid', "A cluster can't be shared with its own owner.");
    if (this.access.isSuspendedOrDeleting(person.did))
      throw new EbbtideError('forbidden', `Account ${account} is suspended, or being deleted.`);
    const cluster = await this.clusters.changeGrants(owner, name, (old, now) =>
      withShare(old, person, role, now),
    );
    return reportOf(cluster, grantOfPerson(cluster, person.did), this.clock.now());
  }

  /** Stops sharing a cluster with an account. */
  @Delete('clusters/:name/shares/:account')
  async unshare(
    @Account() owner: string,
    @Param(validated(ShareName)) { name, account }: ShareName,
  ): Promise<GrantReport> {
    const cluster = await this.clusters.get(owner, name);
    const grant = grantOfPerson(cluster, await this.resolver.didOf(account), account);
    await this.clusters.changeGrants(owner, name, (old, now) => withoutGrant(old, grant.name, now));
    return reportOf(cluster, grant, this.clock.now());
  }

  /** Issues a token for kubectl. It expires after ten minutes, or when the caller's own token is revoked. */
  @Post('clusters/:name/credential')
  @Needs('view')
  @HttpCode(200)
  async credential(
    @Caller() person: Person,
    @Narrow() narrow: NarrowToken | undefined,
    @Addressed() { name: address }: ClusterAddress,
  ): Promise<CredentialReply> {
    const cluster = await this.shares.visible(person.account, address);
    const { account: owner, id: clusterId } = cluster.spec;
    const { name } = cluster.metadata;
    const withOwner = (old: Cluster, now: number): Grant[] | undefined => withGrant(old, {}, now);
    const grant = narrow
      ? requireGrantOfToken(cluster, narrow)
      : owner === person.account
        ? grantNamed(await this.clusters.changeGrants(owner, name, withOwner), OWNER_GRANT)
        : grantOfPerson(cluster, person.account);
    const expiresAt = new Date(this.clock.now() + CREDENTIAL_MS);
    return {
      server: this.settings.publicUrl + clusterPath(owner, name),
      ca: pinnedCaOf(this.settings),
      owner,
      token: await this.tokens.forGrant({ clusterId, grantId: grant.id, person }, expiresAt),
      expiresAt: expiresAt.toISOString(),
    };
  }
}
