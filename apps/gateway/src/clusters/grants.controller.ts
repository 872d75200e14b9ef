import { Clock } from '@ebbtide/clock';
import { OwnedClusters } from '@ebbtide/clusters';
import { renderKubeconfig } from '@ebbtide/controller-kit';
import {
  ClusterName,
  clusterPath,
  GrantName,
  GrantRequest,
  OWNER_GRANT,
  type GrantReport,
  type KubeconfigReply,
  type NarrowToken,
} from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Body, Controller, Delete, Get, HttpCode, Param, Post, UseGuards } from '@nestjs/common';
import { AccountAccess } from '../accounts/access';
import { Account, AccountGuard, Caller, Narrow, Needs } from '../accounts/account.guard';
import { refusal } from '../accounts/token-scope';
import { Tokens, type Person } from '../accounts/tokens';
import { GatewaySettings, pinnedCaOf } from '../settings';
import { grantNamed, reportOf, requireGrantOfToken, withGrant, withoutGrant } from './grants';
import { Named } from './parameters';

/**
 * Manages a cluster's grants. The API proxy enforces them, and the control-plane service creates their
 * ServiceAccounts.
 */
@Controller('v1/clusters/:name')
@UseGuards(AccountGuard)
export class GrantsController {
  constructor(
    private readonly settings: GatewaySettings,
    private readonly clusters: OwnedClusters,
    private readonly tokens: Tokens,
    private readonly access: AccountAccess,
    private readonly clock: Clock,
  ) {}

  /**
   * Returns a self-contained kubeconfig for a grant, and creates the grant if it does not exist. A narrow token always
   * gets its own grant.
   */
  @Post('kubeconfig')
  @Needs('view')
  @HttpCode(200)
  async kubeconfig(
    @Caller() caller: Person,
    @Narrow() narrow: NarrowToken | undefined,
    @Named() { name }: ClusterName,
    @Body(validated(GrantRequest, {})) request: GrantRequest,
  ): Promise<KubeconfigReply> {
    const { account } = caller;
    if (narrow && (request.name ?? request.role ?? request.ttl))
      throw refusal(narrow, 'may not choose a grant. Ask for a kubeconfig without a name, a role or a ttl');
    const cluster = await this.clusters.changeGrants(account, name, (old, now) =>
      narrow ? undefined : withGrant(old, request, now),
    );
    const grant = narrow
      ? requireGrantOfToken(cluster, narrow)
      : grantNamed(cluster, request.name ?? OWNER_GRANT);
    // Nothing records that a named token fetched the owner's kubeconfig. So that kubeconfig is bound to the token, and
    // stops working when the token is revoked. So does a narrow token's.
    const isBound = narrow ?? (grant.name === OWNER_GRANT && this.access.tokenOf(caller)?.name);
    const person = isBound ? caller : undefined;
    const token = await this.tokens.forGrant({ clusterId: cluster.spec.id, grantId: grant.id, person });
    const server = this.settings.publicUrl + clusterPath(account, name);
    return { kubeconfig: renderKubeconfig(name, { server, ca: pinnedCaOf(this.settings), token }) };
  }

  /** Lists the cluster's grants. */
  @Get('grants')
  async list(@Account() account: string, @Named() { name }: ClusterName): Promise<GrantReport[]> {
    const cluster = await this.clusters.get(account, name);
    return cluster.spec.grants.map((grant) => reportOf(cluster, grant, this.clock.now()));
  }

  /** Revokes a grant. */
  @Delete('grants/:grant')
  async revoke(
    @Account() account: string,
    @Param(validated(GrantName)) { name, grant }: GrantName,
  ): Promise<GrantReport> {
    const cluster = await this.clusters.get(account, name);
    const revoked = reportOf(cluster, grantNamed(cluster, grant), this.clock.now());
    await this.clusters.changeGrants(account, name, (old, now) => withoutGrant(old, grant, now));
    return revoked;
  }
}
