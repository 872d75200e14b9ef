import {
  Bus,
  checkSecretSize,
  ClusterName,
  refOf,
  SecretDeletion,
  SecretPath,
  SecretRead,
  SecretRollback,
  SecretWrite,
  type ClusterRef,
  type SecretContent,
  type SecretVersion,
} from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { applyDecorators, Body, Controller, Get, HttpCode, Param, Post, UseGuards } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance } from 'fastify';
import { Account, AccountGuard } from '../accounts/account.guard';
import { OwnedClusters } from './owned-clusters';

const ROUTE = 'v1/clusters/:name/secrets';
/** The largest secret in base64, with room to tell a larger one its true limit. */
const SET_BODY_BYTES = 2 ** 20;

const Named = (): ParameterDecorator => Param(validated(ClusterName));
const Verb = (verb: string): MethodDecorator => applyDecorators(Post(verb), HttpCode(200));

/** Passes an owner's calls on to the secrets service. A secret's path is in the body, so that no URL can bend it. */
@Controller(ROUTE)
@UseGuards(AccountGuard)
export class SecretsController {
  constructor(
    private readonly clusters: OwnedClusters,
    private readonly bus: Bus,
    { httpAdapter }: HttpAdapterHost,
  ) {
    httpAdapter.getInstance<FastifyInstance>().addHook('onRoute', (route) => {
      if (route.url === `/${ROUTE}/set`) route.bodyLimit = SET_BODY_BYTES;
    });
  }

  @Get()
  async list(@Account() account: string, @Named() { name }: ClusterName): Promise<SecretVersion[]> {
    return (await this.bus.send('ebb.v1.secrets.list', { cluster: await this.ref(account, name) })).versions;
  }

  @Verb('get')
  async get(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Body(validated(SecretRead)) secret: SecretRead,
  ): Promise<SecretContent> {
    return this.bus.send('ebb.v1.secrets.get', { cluster: await this.ref(account, name), secret });
  }

  @Verb('history')
  async history(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Body(validated(SecretPath)) secret: SecretPath,
  ): Promise<SecretVersion[]> {
    const cluster = await this.ref(account, name);
    return (await this.bus.send('ebb.v1.secrets.history', { cluster, secret })).versions;
  }

  @Verb('set')
  async set(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Body(validated(SecretWrite)) secret: SecretWrite,
  ): Promise<SecretVersion> {
    checkSecretSize(secret.entries);
    return this.bus.send('ebb.v1.secrets.set', { cluster: await this.writable(account, name), secret });
  }

  @Verb('delete')
  async delete(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Body(validated(SecretDeletion)) secret: SecretDeletion,
  ): Promise<SecretVersion> {
    return this.bus.send('ebb.v1.secrets.delete', { cluster: await this.writable(account, name), secret });
  }

  @Verb('rollback')
  async rollBack(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Body(validated(SecretRollback)) secret: SecretRollback,
  ): Promise<SecretVersion> {
    return this.bus.send('ebb.v1.secrets.rollback', { cluster: await this.writable(account, name), secret });
  }

  private async ref(account: string, name: string): Promise<ClusterRef> {
    return refOf(await this.clusters.get(account, name));
  }

  private writable(account: string, name: string): Promise<ClusterRef> {
    this.clusters.requireWritable();
    return this.ref(account, name);
  }
}
