import { withoutManagedFields } from '@ebbtide/clusters';
import { Hosting } from '@ebbtide/hosting';
import {
  Bus,
  ClusterAddress,
  PlanRequest,
  refOf,
  troubleOf,
  type Cluster,
  type Estimate,
  type NarrowToken,
  type SignInReply,
  type Tide,
} from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Body, Controller, Get, HttpCode, Post, Res, UseGuards } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { AccountTokens } from '../accounts/account-tokens';
import { Account, AccountGuard, Admits, Caller, Narrow, Needs } from '../accounts/account.guard';
import type { Person } from '../accounts/tokens';
import { Addressed } from '../clusters/parameters';
import { Shares } from '../clusters/shares';
import { Meter } from '../metering/meter';
import { PublicCertificate } from '../public-certificate/public-certificate';
import { consoleUrlOf, GatewaySettings } from '../settings';
import { AccountStreams } from './account-streams';
import { Plans } from './plans';

const LINK_TTL = '12h';
const MAX_FAILING = 200;

/** The routes that were made for the console. Any client may use them. */
@Controller('v1')
@UseGuards(AccountGuard)
export class ConsoleController {
  constructor(
    private readonly settings: GatewaySettings,
    private readonly hosting: Hosting,
    private readonly tokens: AccountTokens,
    private readonly streams: AccountStreams,
    private readonly shares: Shares,
    private readonly meter: Meter,
    private readonly plans: Plans,
    private readonly bus: Bus,
    private readonly certificate: PublicCertificate,
  ) {}

  /** Creates a link that opens the console already signed in. It works once, within twelve hours. */
  @Post('sessions/links')
  @Admits('person')
  async link(@Account() account: string): Promise<{ url: string }> {
    const { token } = await this.tokens.issue(account, { ttl: LINK_TTL, link: true });
    return { url: `${consoleUrlOf(this.settings, this.certificate.trustedUrl)}/#/link/${token}` };
  }

  /** Exchanges the token of a console link for a sign-in. */
  @Post('sessions/renewal')
  @Admits('link')
  async renew(@Caller() { account, tokenId }: Person): Promise<SignInReply> {
    // If two requests race, the second finds the link's token revoked. A console on a loopback port keeps sending its
    // token to whichever program listens there next, so its sign-in lasts no longer than a link.
    await this.tokens.revoke(account, tokenId);
    const { token, expiresAt } = await this.tokens.issue(account, {
      ttl: this.settings.consolePort ? LINK_TTL : undefined,
    });
    return { account, token, expiresAt };
  }

  /** Streams the account's own and shared clusters, and then each change to them. @produces application/x-ndjson */
  @Get('events')
  @Needs('nothing')
  events(
    @Caller() person: Person,
    @Narrow() token: NarrowToken | undefined,
    @Res() reply: FastifyReply,
  ): void {
    this.streams.open(person, token, () => reply.hijack().raw);
  }

  /** Returns the history of a cluster's demand, nodes and cost, and what runs in it now. It does not wake the cluster. */
  @Get('clusters/:name/tide')
  @Needs('view')
  async tide(@Account() account: string, @Addressed() { name }: ClusterAddress): Promise<Tide> {
    const cluster = await this.shares.visible(account, name);
    const load = cluster.status.instance
      ? this.bus.send('ebb.v1.scaler.load', { cluster: refOf(cluster) }).catch(() => undefined)
      : { nodes: [] };
    return { ...(await this.meter.tideOf(cluster)), ...(await load) };
  }

  /** Estimates which nodes the manifests would need in an empty cluster, and their price. */
  @Post('plans')
  @Needs('nothing')
  @HttpCode(200)
  plan(
    @Account() account: string,
    @Body(validated(PlanRequest)) { manifests }: PlanRequest,
  ): Promise<Estimate> {
    return this.plans.make(account, manifests);
  }

  /** Lists the first 200 clusters, of any account, that can't start or can't rent nodes. */
  @Get('failing-clusters')
  @Admits('operator')
  failing(): Cluster[] {
    return this.hosting.clusters
      .list()
      .filter((cluster) => troubleOf(cluster) !== undefined)
      .slice(0, MAX_FAILING)
      .map(withoutManagedFields);
  }
}
