import { json } from 'node:stream/consumers';
import { KeyedMutex } from '@ebbtide/concurrency';
import { Hosting, Tenants } from '@ebbtide/hosting';
import type { KubeObject } from '@ebbtide/sdk';
import { Controller, HttpCode, Param, Post, Req } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { explain, letsDeletionsFinish } from './restriction';
import { pathOfUpdated, type ResourceAttributes } from './review';
import { StorageLimitReconciler } from './storage-limit.reconciler';

interface Verdict {
  allowed: false;
  denied?: true;
  reason?: string;
}

/** The API server's timeout for this webhook. */
const LOOKUP_MS = 5_000;
/** Limits the response, since the path may lead to an aggregated API that the tenant controls. */
const LOOKUP_BYTES = 4 * 2 ** 20;

/** Leaves the request to the authorizers that follow. The webhook itself never allows one. */
const NO_OPINION: Verdict = { allowed: false };

/** The authorization webhook that a restricted cluster's API server calls for writes that are not exempt. */
@Controller('v1/clusters/:id/storage-review')
export class StorageReviewController {
  private readonly lookups = new KeyedMutex();
  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
    private readonly storageLimits: StorageLimitReconciler,
  ) {}

  @Post()
  @HttpCode(200)
  async answer(@Param('id') id: string, @Req() { raw }: FastifyRequest): Promise<object> {
    const { spec } = (await json(raw)) as { spec: { resourceAttributes: ResourceAttributes } };
    const status = await this.review(id, spec.resourceAttributes);
    return { apiVersion: 'authorization.k8s.io/v1', kind: 'SubjectAccessReview', status };
  }

  private async review(clusterId: string, attributes: ResourceAttributes): Promise<Verdict> {
    const cluster = this.hosting.cluster(clusterId);
    if (!cluster) return { allowed: false, denied: true, reason: 'The cluster is gone.' };
    const { restriction, note, ...use } = this.storageLimits.usageOf(cluster);
    if (!restriction) return NO_OPINION;
    if (letsDeletionsFinish(restriction, use) && (await this.isBeingDeleted(clusterId, attributes)))
      return NO_OPINION;
    return { allowed: false, denied: true, reason: explain(restriction, use, note) };
  }

  /** Whether the request updates an object that is being deleted. That is allowed, so that finalizers can be removed. */
  private async isBeingDeleted(clusterId: string, attributes: ResourceAttributes): Promise<boolean> {
    const path = pathOfUpdated(attributes);
    if (!path) return false;
    const signal = AbortSignal.timeout(LOOKUP_MS);
    const call = { signal, maxBytes: LOOKUP_BYTES, as: 'PartialObjectMetadata' } as const;
    // One lookup at a time for each cluster, since each response can be large.
    const object = await this.lookups
      .run(clusterId, () => {
        signal.throwIfAborted();
        return this.tenants.require(clusterId).api.call<KubeObject>('GET', path, call);
      })
      .catch(() => undefined);
    return object?.metadata?.deletionTimestamp !== undefined;
  }
}
