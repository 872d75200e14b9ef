import { shown } from '@ebbtide/clusters';
import { Hosting } from '@ebbtide/hosting';
import {
  Bus,
  ClusterAddress,
  PlanRequest,
  refOf,
  troubleOf,
  type Cluster,
  type Estimate,
  type SignInReply,
  type Tide,
} from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Body, Controller, Get, HttpCode, Post, Res, UseGuards } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { AccountTokens } from '../accounts/account-tokens';
import { Account, AccountGuard, Admits, Caller } from '../accounts/account.guard';
import type { Person } from '../accounts/tokens';
import { Addressed } from '../clusters/parameters';
import { Shares } from '../clusters/shares';
import { Meter } from '../metering/meter';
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
  ) {}

  /** An address that opens the console, signed in. It works once, within twelve hours. */
  @Post('sessions/links')
  @Admits('person')
  async link(@Account() account: string): Promise<{ url: string }> {
    const { token } = await this.tokens.issue(account, { ttl: LINK_TTL, link: true });
    return { url: `${consoleUrlOf(this.settings)}/#/link/${token}` };
  }

  /** A sign-in in place of the link's token that it is called with. */
  @Post('sessions/renewal')
  @Admits('link')
  async renew(@Caller() { account, tokenId }: Person): Promise<SignInReply> {
    // Of two that race, one finds it revoked. A page on a loopback port goes on sending its token to whoever has
    // that port next, so there it lasts no longer than a link.
    await this.tokens.revoke(account, tokenId);
    const { token, expiresAt } = await this.tokens.issue(account, {
      ttl: this.settings.consolePort ? LINK_TTL : undefined,
    });
    return { account, token, expiresAt };
  }

  /** All the account's clusters, shared ones too, and then each change. @produces application/x-ndjson */
  @Get('events')
  events(@Caller() person: Person, @Res() reply: FastifyReply): void {
    this.streams.open(person, () => reply.hijack().raw);
  }

  /** A cluster over time, and what runs on its nodes. It wakes nothing. */
  @Get('clusters/:name/tide')
  async tide(@Account() account: string, @Addressed() { name }: ClusterAddress): Promise<Tide> {
    const cluster = await this.shares.visible(account, name);
    const load = cluster.status.instance
      ? this.bus.send('ebb.v1.scaler.load', { cluster: refOf(cluster) }).catch(() => undefined)
      : { nodes: [] };
    return { ...(await this.meter.tideOf(cluster)), nodes: (await load)?.nodes };
  }

  /** What manifests would rent in an empty cluster, and at what price. */
  @Post('plans')
  @HttpCode(200)
  plan(
    @Account() account: string,
    @Body(validated(PlanRequest)) { manifests }: PlanRequest,
  ): Promise<Estimate> {
    return this.plans.make(account, manifests);
  }

  /** The first 200 clusters, of any account, that can't start or can't rent. */
  @Get('failing-clusters')
  @Admits('operator')
  failing(): Cluster[] {
    return this.hosting.clusters
      .list()
      .filter((cluster) => troubleOf(cluster) !== undefined)
      .slice(0, MAX_FAILING)
      .map(shown);
  }
}
