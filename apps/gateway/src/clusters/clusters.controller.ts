import {
  ClusterName,
  ClusterUpdate,
  CreateClusterRequest,
  parsePayload,
  UpgradeRequest,
  type Cluster,
  type Explanation,
  type NodeClaim,
} from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Body, Controller, Delete, Get, HttpCode, Param, Patch, Post, Res, UseGuards } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { Account, AccountGuard } from '../accounts/account.guard';
import { ChangeStreams } from './change-streams';
import { ClusterUpdates } from './cluster-updates';
import { OwnedClusters } from './owned-clusters';

const Named = (): ParameterDecorator => Param(validated(ClusterName));

@Controller('v1/clusters')
@UseGuards(AccountGuard)
export class ClustersController {
  constructor(
    private readonly clusters: OwnedClusters,
    private readonly updates: ClusterUpdates,
    private readonly streams: ChangeStreams,
  ) {}

  @Post()
  create(
    @Account() account: string,
    @Body(validated(CreateClusterRequest)) request: CreateClusterRequest,
  ): Promise<Cluster> {
    return this.clusters.create(account, request);
  }

  @Get()
  list(@Account() account: string): Promise<Cluster[]> {
    return this.clusters.list(account);
  }

  @Get(':name')
  get(@Account() account: string, @Named() { name }: ClusterName): Promise<Cluster> {
    return this.clusters.get(account, name);
  }

  @Patch(':name')
  update(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Body(validated(ClusterUpdate)) update: ClusterUpdate,
  ): Promise<Cluster> {
    return this.updates.update(account, name, update);
  }

  @Post(':name/upgrade')
  @HttpCode(202)
  upgrade(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Body() body: unknown = {},
  ): Promise<Cluster> {
    return this.updates.upgrade(account, name, parsePayload(UpgradeRequest, body));
  }

  @Post(':name/rotate-ca')
  @HttpCode(202)
  rotateCa(@Account() account: string, @Named() { name }: ClusterName): Promise<Cluster> {
    return this.updates.rotateCa(account, name);
  }

  @Delete(':name')
  @HttpCode(202)
  delete(@Account() account: string, @Named() { name }: ClusterName): Promise<Cluster> {
    return this.clusters.delete(account, name);
  }

  @Get(':name/nodes')
  nodes(@Account() account: string, @Named() { name }: ClusterName): Promise<NodeClaim[]> {
    return this.clusters.nodes(account, name);
  }

  @Get(':name/explain')
  explain(@Account() account: string, @Named() { name }: ClusterName): Promise<Explanation> {
    return this.clusters.explain(account, name);
  }

  @Get(':name/events')
  async events(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const cluster = await this.clusters.get(account, name);
    this.streams.open(cluster, reply.hijack().raw);
  }
}
