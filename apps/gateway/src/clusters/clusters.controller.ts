import { OwnedClusters } from '@ebbtide/clusters';
import {
  Bus,
  refOf,
  type UrlReport,
  ClusterAddress,
  ClusterName,
  ClusterUpdate,
  CreateClusterRequest,
  DeletionQuery,
  UpgradeRequest,
  type Cluster,
  type Explanation,
  type NarrowToken,
  type NodeClaim,
} from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Body, Controller, Delete, Get, HttpCode, Patch, Post, Query, Res, UseGuards } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { Account, AccountGuard, Caller, Narrow, Needs } from '../accounts/account.guard';
import { seenByToken, visibleTo } from '../accounts/token-scope';
import type { Person } from '../accounts/tokens';
import { ChangeStreams } from './change-streams';
import { ClusterCreation } from './cluster-creation';
import { ClusterUpdates } from './cluster-updates';
import { Explanations } from './explanations';
import { Addressed, Named } from './parameters';
import { Shares } from './shares';

@Controller('v1/clusters')
@UseGuards(AccountGuard)
export class ClustersController {
  constructor(
    private readonly clusters: OwnedClusters,
    private readonly creation: ClusterCreation,
    private readonly updates: ClusterUpdates,
    private readonly streams: ChangeStreams,
    private readonly shares: Shares,
    private readonly explanations: Explanations,
    private readonly bus: Bus,
  ) {}

  /** Creates a cluster. */
  @Post()
  @Needs('nothing')
  async create(
    @Account() account: string,
    @Narrow() token: NarrowToken | undefined,
    @Body(validated(CreateClusterRequest)) request: CreateClusterRequest,
  ): Promise<Cluster> {
    return seenByToken(token, await this.creation.create(account, request, token));
  }

  /** Lists the caller's own clusters. */
  @Get()
  @Needs('nothing')
  async list(@Account() account: string, @Narrow() token: NarrowToken | undefined): Promise<Cluster[]> {
    return visibleTo(token, await this.clusters.list(account));
  }

  /** Returns one cluster. */
  @Get(':name')
  @Needs('view')
  async get(
    @Account() account: string,
    @Narrow() token: NarrowToken | undefined,
    @Addressed() { name }: ClusterAddress,
  ): Promise<Cluster> {
    return seenByToken(token, await this.shares.visible(account, name));
  }

  /** Changes a cluster's settings, or switches it on or off. */
  @Patch(':name')
  @Needs('admin')
  async update(
    @Account() account: string,
    @Narrow() token: NarrowToken | undefined,
    @Named() { name }: ClusterName,
    @Body(validated(ClusterUpdate)) update: ClusterUpdate,
  ): Promise<Cluster> {
    return seenByToken(token, await this.updates.update(account, name, update, token));
  }

  /** Starts an upgrade of the cluster's Kubernetes version. */
  @Post(':name/upgrade')
  @Needs('admin')
  @HttpCode(202)
  async upgrade(
    @Account() account: string,
    @Narrow() token: NarrowToken | undefined,
    @Named() { name }: ClusterName,
    @Body(validated(UpgradeRequest, {})) request: UpgradeRequest,
  ): Promise<Cluster> {
    return seenByToken(token, await this.updates.upgrade(account, name, request));
  }

  /** Starts a rotation of the cluster's CA. */
  @Post(':name/rotate-ca')
  @Needs('admin')
  @HttpCode(202)
  async rotateCa(
    @Account() account: string,
    @Narrow() token: NarrowToken | undefined,
    @Named() { name }: ClusterName,
  ): Promise<Cluster> {
    return seenByToken(token, await this.updates.rotateCa(account, name));
  }

  /** Starts a hibernation: the cluster's pods are stopped, its nodes released, and its control plane put to sleep. */
  @Post(':name/sleep')
  @Needs('admin')
  @HttpCode(202)
  async sleep(
    @Account() account: string,
    @Narrow() token: NarrowToken | undefined,
    @Named() { name }: ClusterName,
  ): Promise<Cluster> {
    return seenByToken(token, await this.updates.hibernate(account, name));
  }

  /** Lists the addresses of the cluster's Ingresses and load balancers. It does not wake the cluster. */
  @Get(':name/urls')
  @Needs('view')
  async urls(@Account() account: string, @Addressed() { name }: ClusterAddress): Promise<UrlReport[]> {
    const cluster = refOf(await this.shares.visible(account, name));
    return (await this.bus.send('ebb.v1.cloud-controller.urls', { cluster })).urls;
  }

  /** Starts deleting the cluster, unless it is protected. */
  @Delete(':name')
  @Needs('creator')
  @HttpCode(202)
  async delete(
    @Account() account: string,
    @Narrow() token: NarrowToken | undefined,
    @Named() { name }: ClusterName,
    @Query(validated(DeletionQuery)) { id }: DeletionQuery,
  ): Promise<Cluster> {
    return seenByToken(token, await this.clusters.delete(account, name, id));
  }

  /** Lists the cluster's NodeClaims, oldest first. */
  @Get(':name/nodes')
  @Needs('view')
  async nodes(@Account() account: string, @Addressed() { name }: ClusterAddress): Promise<NodeClaim[]> {
    return this.clusters.nodes(await this.shares.visible(account, name));
  }

  /** Explains why each pending pod is waiting, and why each node is kept. */
  @Get(':name/explain')
  @Needs('view')
  async explain(@Account() account: string, @Addressed() { name }: ClusterAddress): Promise<Explanation> {
    return this.explanations.of(await this.shares.visible(account, name));
  }

  /** Streams the cluster and its NodeClaims, and then each change to them. @produces application/x-ndjson */
  @Get(':name/events')
  @Needs('view')
  async events(
    @Caller() person: Person,
    @Named() { name }: ClusterName,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const cluster = await this.clusters.get(person.account, name);
    this.streams.open(cluster, person, () => reply.hijack().raw);
  }
}
