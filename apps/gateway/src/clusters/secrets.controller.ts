import { OwnedClusters } from '@ebbtide/clusters';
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
import { Body, Controller, Get, HttpCode, Post, UseGuards } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance } from 'fastify';
import { Account, AccountGuard, Needs } from '../accounts/account.guard';
import { Named } from './parameters';

const ROUTE = 'v1/clusters/:name/secrets';
/**
 * Fits the largest secret in base64. The margin lets a slightly larger secret get the error that states the real
 * limit.
 */
const SET_BODY_BYTES = 2 ** 20;

/**
 * Forwards an owner's calls to the secrets service. A secret's path is in the body, where URL normalization can't
 * alter it.
 */
@Controller(ROUTE)
@UseGuards(AccountGuard)
@Needs('admin')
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

  /** Lists the newest version of each secret, including deleted secrets. */
  @Get()
  async list(@Account() account: string, @Named() { name }: ClusterName): Promise<SecretVersion[]> {
    return (await this.bus.send('ebb.v1.secrets.list', { cluster: await this.ref(account, name) })).versions;
  }

  /** Reads a secret. */
  @Post('get')
  @HttpCode(200)
  async get(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Body(validated(SecretRead)) secret: SecretRead,
  ): Promise<SecretContent> {
    return this.bus.send('ebb.v1.secrets.get', { cluster: await this.ref(account, name), secret });
  }

  /** Lists a secret's versions, oldest first. */
  @Post('history')
  @HttpCode(200)
  async history(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Body(validated(SecretPath)) secret: SecretPath,
  ): Promise<SecretVersion[]> {
    const cluster = await this.ref(account, name);
    return (await this.bus.send('ebb.v1.secrets.history', { cluster, secret })).versions;
  }

  /** Writes a secret. */
  @Post('set')
  @HttpCode(200)
  async set(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Body(validated(SecretWrite)) secret: SecretWrite,
  ): Promise<SecretVersion> {
    checkSecretSize(secret.entries);
    return this.bus.send('ebb.v1.secrets.set', { cluster: await this.writable(account, name), secret });
  }

  /** Deletes a secret. */
  @Post('delete')
  @HttpCode(200)
  async delete(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Body(validated(SecretDeletion)) secret: SecretDeletion,
  ): Promise<SecretVersion> {
    return this.bus.send('ebb.v1.secrets.delete', { cluster: await this.writable(account, name), secret });
  }

  /** Rolls a secret back to an older version. */
  @Post('rollback')
  @HttpCode(200)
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
