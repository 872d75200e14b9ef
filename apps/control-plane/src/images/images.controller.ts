import { pipeline } from 'node:stream/promises';
import { Archive, blobsOf, sizeOfBlobs, type ImageRules, type StoredImage } from '@ebbtide/archive';
import { OwnedClusters, STALL_LIMIT_MS } from '@ebbtide/clusters';
import {
  BLOB_TYPE,
  EbbtideError,
  ID_PATTERN,
  ImageDeletion,
  ImageLoadRequest,
  isDeleting,
  type ClusterImages,
  type ImageLoad,
  type ImageReport,
  type NodeImage,
} from '@ebbtide/sdk';
import { validated } from '@ebbtide/service';
import { Body, Controller, Get, Param, Post, Req, Res } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { unlessStalled } from '../backups/stalls';
import { ControlPlaneSettings } from '../settings';

/** Nodes run this installation's own programs, so they have its architecture. */
const ARCHITECTURE = process.arch === 'x64' ? 'amd64' : process.arch;

interface Route {
  account: string;
  name: string;
}

/** Serves clusters' own images. The gateway has already checked that the caller may use the cluster in the path. */
@Controller('v1')
export class ImagesController {
  private readonly rules: ImageRules;

  constructor(
    private readonly clusters: OwnedClusters,
    private readonly archive: Archive,
    settings: ControlPlaneSettings,
  ) {
    this.rules = { quotaBytes: settings.imageQuota, architecture: ARCHITECTURE };
  }

  @Get('accounts/:account/clusters/:name/images')
  async list(@Param() { account, name }: Route): Promise<ClusterImages> {
    const images = await this.archive.images.list((await this.clusters.get(account, name)).spec.id);
    return { images: images.map(reportOf), usedBytes: sizeOfBlobs(images.flatMap(blobsOf)), ...this.rules };
  }

  @Post('accounts/:account/clusters/:name/image-loads')
  async beginLoad(
    @Param() route: Route,
    @Body(validated(ImageLoadRequest)) request: ImageLoadRequest,
  ): Promise<ImageLoad> {
    return this.archive.images.beginLoad(await this.changeable(route), request, this.rules);
  }

  @Post('accounts/:account/clusters/:name/image-loads/:load/blobs/:digest')
  async addBlob(
    @Param() route: Route & { load: string; digest: string },
    @Req() { raw }: FastifyRequest,
  ): Promise<object> {
    // Keep the connection open if the blob is refused, so that the error can be sent to the client.
    const upload = unlessStalled(raw.iterator({ destroyOnReturn: false }));
    try {
      await this.archive.images.addBlob(await this.changeable(route), route.load, route.digest, upload);
      return {};
    } catch (error) {
      throw raw.errored ? new EbbtideError('invalid', 'The upload was cut off.') : error;
    } finally {
      raw.resume();
    }
  }

  @Post('accounts/:account/clusters/:name/image-loads/:load/finish')
  async finishLoad(@Param() route: Route & { load: string }): Promise<ImageReport[]> {
    return (await this.archive.images.finishLoad(await this.changeable(route), route.load)).map(reportOf);
  }

  @Post('accounts/:account/clusters/:name/images/delete')
  async delete(
    @Param() route: Route,
    @Body(validated(ImageDeletion)) { image }: ImageDeletion,
  ): Promise<ImageReport[]> {
    return [reportOf(await this.archive.images.delete(await this.changeable(route), image))];
  }

  @Get('clusters/:id/images')
  async listForNode(@Param('id') id: string): Promise<NodeImage[]> {
    return (await this.archive.images.list(checked(id))).map(({ name, manifest, config, layers }) => ({
      name,
      manifest,
      blobs: [config, ...layers].map(({ digest }) => digest),
    }));
  }

  @Get('clusters/:id/images/:digest')
  async readBlob(
    @Param() { id, digest }: { id: string; digest: string },
    @Res() reply: FastifyReply,
  ): Promise<void> {
    const content = await this.archive.images.readBlob(checked(id), digest);
    const response = reply.hijack().raw.writeHead(200, { 'content-type': BLOB_TYPE });
    response.setTimeout(STALL_LIMIT_MS, () => response.destroy());
    // A failure closes the connection, and the node's container runtime reports it.
    await pipeline(content, response).catch(() => undefined);
  }

  /** Returns the cluster's id. A cluster that is being deleted takes no change, since its images are being erased. */
  private async changeable({ account, name }: Route): Promise<string> {
    const cluster = await this.clusters.get(account, name);
    this.clusters.requireWritable();
    if (isDeleting(cluster)) throw new EbbtideError('conflict', `Cluster ${name} is being deleted.`);
    return cluster.spec.id;
  }
}

/** The id becomes part of a path on the archive's disk. */
function checked(id: string): string {
  if (!ID_PATTERN.test(id)) throw new EbbtideError('invalid', 'The path has no valid cluster id.');
  return id;
}

function reportOf(image: StoredImage): ImageReport {
  const { name, manifest, config, loadedAt } = image;
  return { name, digest: manifest.digest, id: config.digest, bytes: sizeOfBlobs(blobsOf(image)), loadedAt };
}
