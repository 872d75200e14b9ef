import { PAUSE_IMAGE } from '@ebbtide/node-bundle';
import {
  BLOB_TYPE,
  ClusterAddress,
  ClusterName,
  EbbtideError,
  ImageBlobPath,
  ImageDeletion,
  ImageLoadPath,
  ImageLoadRequest,
  type ClusterImages,
  type ImageChange,
  type ImageLoad,
  type ImageReport,
} from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Body, Controller, Get, HttpCode, Param, Post, Put, Req, Res, UseGuards } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { Account, AccountGuard, Needs } from '../accounts/account.guard';
import { Addressed, Named } from '../clusters/parameters';
import { Shares } from '../clusters/shares';
import { clusterRoute, ControlPlaneClient } from '../control-plane/control-plane-client';
import { NodeImages } from './node-images';

@Controller('v1/clusters/:name')
@UseGuards(AccountGuard)
export class ImagesController {
  constructor(
    private readonly shares: Shares,
    private readonly controlPlane: ControlPlaneClient,
    private readonly nodes: NodeImages,
    { httpAdapter }: HttpAdapterHost,
  ) {
    // Leaves the body unread, for `addBlob` to stream.
    httpAdapter.getInstance<FastifyInstance>().addContentTypeParser(BLOB_TYPE, (_, __, done) => done(null));
  }

  /** Lists the images that have been loaded into the cluster, with their quota. It does not wake the cluster. */
  @Get('images')
  @Needs('view')
  async list(@Account() account: string, @Addressed() { name }: ClusterAddress): Promise<ClusterImages> {
    const { spec, metadata } = await this.shares.visible(account, name);
    return this.controlPlane.call(`${clusterRoute(spec.account, metadata.name)}/images`);
  }

  /** Begins to load images, and answers with the blobs that must be sent. */
  @Post('image-loads')
  @Needs('edit')
  async beginLoad(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Body(validated(ImageLoadRequest)) body: ImageLoadRequest,
  ): Promise<ImageLoad> {
    if (body.images.some((image) => image.name === PAUSE_IMAGE))
      throw new EbbtideError('invalid', `${PAUSE_IMAGE} can't be replaced, since every pod needs it.`);
    await this.nodes.expectImages(account, name);
    return this.controlPlane.call(`${clusterRoute(account, name)}/image-loads`, { body });
  }

  /** Stores one blob of a load. The body is the blob, of the type application/octet-stream. */
  @Put('image-loads/:load/blobs/:digest')
  @Needs('edit')
  addBlob(
    @Account() account: string,
    @Param(validated(ImageBlobPath)) { name, load, digest }: ImageBlobPath,
    @Req() { headers }: FastifyRequest,
    @Res({ passthrough: true }) { raw }: FastifyReply,
  ): Promise<object> {
    if (headers['content-type'] !== BLOB_TYPE)
      throw new EbbtideError('invalid', `The body must be a blob, of the type ${BLOB_TYPE}.`);
    const path = `${clusterRoute(account, name)}/image-loads/${load}/blobs/${digest}`;
    return this.controlPlane.call(path, { caller: raw, body: 'stream' });
  }

  /** Gives the load's names to their new images, and waits until the cluster's nodes know. */
  @Post('image-loads/:load/finish')
  @Needs('edit')
  @HttpCode(200)
  finishLoad(
    @Account() account: string,
    @Param(validated(ImageLoadPath)) { name, load }: ImageLoadPath,
  ): Promise<ImageChange> {
    return this.change(account, name, `image-loads/${load}/finish`, {});
  }

  /** Deletes one of the cluster's images, and waits until the cluster's nodes know. */
  @Post('images/delete')
  @Needs('edit')
  @HttpCode(200)
  delete(
    @Account() account: string,
    @Named() { name }: ClusterName,
    @Body(validated(ImageDeletion)) body: ImageDeletion,
  ): Promise<ImageChange> {
    return this.change(account, name, 'images/delete', body);
  }

  private async change(account: string, name: string, path: string, body: object): Promise<ImageChange> {
    const images = await this.controlPlane.call<ImageReport[]>(`${clusterRoute(account, name)}/${path}`, {
      body,
    });
    return { images, unconfirmedNodes: await this.nodes.announce(account, name) };
  }
}
