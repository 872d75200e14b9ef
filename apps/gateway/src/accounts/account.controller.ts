import { accountSecret } from '@ebbtide/authorization';
import { AccountChanges, OwnedClusters } from '@ebbtide/clusters';
import { Hosting, AccountCache } from '@ebbtide/hosting';
import {
  Accounts,
  EbbtideError,
  isProtected,
  protectionError,
  TokenName,
  TokenRequest,
  UsageQuery,
  type AccountReport,
  type AssociationReport,
  type NarrowToken,
  type TokenReply,
  type TokenReport,
  type UsageReport,
} from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Body, Controller, Delete, Get, HttpCode, Param, Post, Put, Query, UseGuards } from '@nestjs/common';
import { Meter } from '../metering/meter';
import { GatewaySettings } from '../settings';
import { AccountTokens, scopeOf, unexpiredTokens } from './account-tokens';
import { Account, AccountGuard, Admits, Caller, Narrow, Needs } from './account.guard';
import { AccountReports } from './reports';
import type { Person } from './tokens';

/** The routes with which an account manages itself. */
@Controller('v1')
@UseGuards(AccountGuard)
export class AccountController {
  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly accounts: AccountCache,
    private readonly changes: AccountChanges,
    private readonly tokens: AccountTokens,
    private readonly reports: AccountReports,
    private readonly meter: Meter,
    private readonly clusters: OwnedClusters,
  ) {}

  /** Returns the caller's account, with its state, quotas and current use. */
  @Get('account')
  @Admits('barred')
  @Needs('nothing')
  get(@Account() account: string, @Narrow() token: NarrowToken | undefined): Promise<AccountReport> {
    return this.reports.own(account, token);
  }

  /** Deletes the account. Its nodes are released first, and then all of its data is removed. A protected cluster prevents it. */
  @Delete('account')
  @Admits('person')
  @HttpCode(202)
  async delete(@Account() account: string): Promise<AccountReport> {
    const report = await this.reports.own(account);
    const kept = (await this.clusters.list(account)).find(isProtected);
    if (kept) throw protectionError(kept);
    await this.hosting.api.delete(Accounts, this.accounts.refOf(account));
    return { ...report, state: 'deleting' };
  }

  /** Releases the account's nodes, and then withdraws Ebbtide's authorization to rent nodes in its name. */
  @Delete('account/authorization')
  @Admits('person')
  @HttpCode(202)
  async withdraw(@Account() account: string): Promise<AccountReport> {
    await accountSecret(account).patchIf(this.hosting.api, () => true, { withdrawn: 'true' });
    return this.reports.own(account);
  }

  /** Reports whether the account is associated with the operator, so that the operator's bidders serve it too. */
  @Get('account/association')
  association(@Account() account: string): Promise<AssociationReport> {
    return this.reports.association(account);
  }

  /** Asks the operator to endorse the account on the market. */
  @Put('account/association')
  @Admits('person')
  @HttpCode(202)
  async associate(@Account() account: string): Promise<AssociationReport> {
    const { operator } = this.settings;
    if (!operator)
      throw new EbbtideError(
        'conflict',
        'This installation has no operator account to associate with: EBBTIDE_OPERATOR_DID is not set.',
      );
    if (operator !== account) await this.changes.change(account, () => ({ associated: true }));
    return this.reports.association(account);
  }

  /** Returns one month's node hours, awake hours and cost. The current month also has the size of durable volumes. */
  @Get('account/usage')
  usage(
    @Account() account: string,
    @Query(validated(UsageQuery)) { month }: UsageQuery,
  ): Promise<UsageReport> {
    return this.meter.report(account, month);
  }

  /** Lists the account's sign-ins and named tokens. */
  @Get('account/tokens')
  listTokens(@Caller() { account, tokenId }: Person): TokenReport[] {
    const stored = this.accounts.get(account);
    return (stored ? unexpiredTokens(stored, this.hosting.clock.now()) : []).map((token) => ({
      ...token,
      current: token.id === tokenId,
    }));
  }

  /** Creates a named token, for example for CI. It can be limited to some clusters. */
  @Post('account/tokens')
  @Admits('person')
  async createToken(
    @Account() account: string,
    @Body(validated(TokenRequest)) request: TokenRequest,
  ): Promise<TokenReply> {
    const { name, ttl } = request;
    return { ...(await this.tokens.issue(account, { name, ttl, scope: scopeOf(request) })), current: false };
  }

  /** Revokes a named token or a sign-in. */
  @Delete('account/tokens/:token')
  @Admits('person')
  async revokeToken(
    @Caller() { account, tokenId }: Person,
    @Param(validated(TokenName)) { token }: TokenName,
  ): Promise<TokenReport> {
    const revoked = await this.tokens.revoke(account, token);
    return { ...revoked, current: revoked.id === tokenId };
  }

  /** Signs out, by revoking the token that the request carries. */
  @Delete('sessions/current')
  @Admits('barred')
  @Needs('nothing')
  async signOut(@Caller() { account, tokenId }: Person): Promise<TokenReport> {
    return { ...(await this.tokens.revoke(account, tokenId)), current: true };
  }
}
