import type { IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { KeyedMutex } from '@ebbtide/concurrency';
import { Hosting, Tenants } from '@ebbtide/hosting';
import type { KubeObject } from '@ebbtide/sdk';
import { Controller, HttpCode, Param, Post, Req } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { explain, letsDeletionsFinish } from './restriction';
import { pathOfUpdated, type Asked } from './review';
import { StorageCaps } from './storage-caps';

interface Verdict {
  allowed: false;
  denied?: true;
  reason?: string;
}

/** The API server waits no longer for an answer. */
const LOOKUP_MS = 5_000;
/** The path may lead to an API that the tenant serves. */
const LOOKUP_BYTES = 4 * 2 ** 20;

/** Leaves the request to the authorizers that follow. The webhook itself never allows one. */
const NO_OPINION: Verdict = { allowed: false };

/** Answers a restricted cluster's API server about the writes that its authorization file does not spare. */
@Controller('v1/clusters/:id/storage-review')
export class StorageReviewController {
  private readonly lookups = new KeyedMutex();
  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly caps: StorageCaps,
  ) {}

  @Post()
  @HttpCode(200)
  async answer(@Param('id') id: string, @Req() { raw }: FastifyRequest): Promise<object> {
    return {
      apiVersion: 'authorization.k8s.io/v1',
      kind: 'SubjectAccessReview',
      status: await this.review(id, raw),
    };
  }

  private async review(clusterId: string, request: IncomingMessage): Promise<Verdict> {
    const { spec } = (await json(request)) as { spec: { resourceAttributes: Asked } };
    const cluster = this.hosting.cluster(clusterId);
    if (!cluster) return { allowed: false, denied: true, reason: 'The cluster is gone.' };
    const { restriction, note, ...use } = this.caps.standingOf(cluster);
    if (!restriction) return NO_OPINION;
    if (letsDeletionsFinish(restriction, use) && (await this.isEnding(clusterId, spec.resourceAttributes)))
      return NO_OPINION;
    return { allowed: false, denied: true, reason: explain(restriction, use, note) };
  }

  /** An object that is being deleted may be changed, or its finalizers would keep it for ever. */
  private async isEnding(clusterId: string, asked: Asked): Promise<boolean> {
    const path = pathOfUpdated(asked);
    if (!path) return false;
    const call = {
      signal: AbortSignal.timeout(LOOKUP_MS),
      maxBytes: LOOKUP_BYTES,
      as: 'PartialObjectMetadata' as const,
    };
    // One at a time: each can be large.
    const object = await this.lookups
      .run(clusterId, () => {
        call.signal.throwIfAborted();
        return this.tenants.require(clusterId).api.call<KubeObject>('GET', path, call);
      })
      .catch(() => undefined);
    return object?.metadata?.deletionTimestamp !== undefined;
  }
}
