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
} from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Body, Controller, Delete, Get, HttpCode, Param, Post, UseGuards } from '@nestjs/common';
import { AccountAccess } from '../accounts/access';
import { Account, AccountGuard, Caller } from '../accounts/account.guard';
import { Tokens, type Person } from '../accounts/tokens';
import { GatewaySettings } from '../settings';
import { grantNamed, reportOf, withGrant, withoutGrant } from './grants';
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

  /** Returns a self-contained kubeconfig for a grant, and creates the grant if it does not exist. */
  @Post('kubeconfig')
  @HttpCode(200)
  async kubeconfig(
    @Caller() caller: Person,
    @Named() { name }: ClusterName,
    @Body(validated(GrantRequest, {})) request: GrantRequest,
  ): Promise<KubeconfigReply> {
    const { account } = caller;
    const cluster = await this.clusters.changeGrants(account, name, (old, now) =>
      withGrant(old, request, now),
    );
    const grant = grantNamed(cluster, request.name ?? OWNER_GRANT);
    // Nothing records that a named token fetched the owner's kubeconfig. So that kubeconfig is bound to the token, and
    // stops working when the token is revoked.
    const person = grant.name === OWNER_GRANT && this.access.tokenOf(caller)?.name ? caller : undefined;
    const token = await this.tokens.forGrant({ clusterId: cluster.spec.id, grantId: grant.id, person });
    const server = this.settings.publicUrl + clusterPath(account, name);
    return { kubeconfig: renderKubeconfig(name, { server, ca: this.settings.tlsCa, token }) };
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
