import type { ServerResponse } from 'node:http';
import { addAbortSignal } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { OwnedClusters } from '@ebbtide/clusters';
import { capped, within } from '@ebbtide/concurrency';
import { Hosting } from '@ebbtide/hosting';
import {
  Clusters,
  DIGEST_PATTERN,
  EbbtideError,
  isHeld,
  NODE_IMAGES_PATH,
  timeOfStep,
  type NodeClaim,
  type NodeImage,
} from '@ebbtide/sdk';
import { AGENT_SERVICES } from '@ebbtide/tunnel';
import { answerJson } from '@ebbtide/volumes';
import { Injectable } from '@nestjs/common';
import { ControlPlaneClient } from '../control-plane/control-plane-client';
import { NodeRequests } from '../nodes/node-requests';
import { Tunnels } from '../nodes/tunnels';
import { listFor } from './image-list';

const CONFIRM_LIMIT_MS = 15_000;

/** Serves each node the images of its own cluster, and tells it when they change. */
@Injectable()
export class NodeImages {
  constructor(
    private readonly hosting: Hosting,
    private readonly clusters: OwnedClusters,
    private readonly tunnels: Tunnels,
    private readonly controlPlane: ControlPlaneClient,
    requests: NodeRequests,
  ) {
    requests.routes.set(NODE_IMAGES_PATH, {
      request: (nodeClaim, { url = '' }, response) => {
        const served = this.serve(nodeClaim, url.slice(NODE_IMAGES_PATH.length), response);
        served.catch(() => (response.headersSent ? response.destroy() : answerJson(response, served)));
      },
    });
  }

  /** Records that the cluster may have images, before it gets any. From then on, its nodes wait for the archive. */
  async expectImages(account: string, name: string): Promise<void> {
    const { metadata, status } = await this.clusters.get(account, name);
    if (status.firstImageLoadAt) return;
    this.clusters.requireWritable();
    const { api, clock, clusters } = this.hosting;
    const patch = { metadata: { uid: metadata.uid }, status: { firstImageLoadAt: clock.timestamp() } };
    clusters.observe(await api.patch(Clusters, metadata, patch, 'status'));
  }

  /**
   * Has the cluster's nodes read its images again, and returns the names of those that have been Ready and did not confirm. A
   * node without a tunnel reads them when its tunnel opens.
   */
  async announce(account: string, name: string): Promise<string[]> {
    const { spec } = await this.clusters.get(account, name);
    const claims = this.hosting.nodeClaimsOf(spec.id).filter((claim) => isHeld(claim));
    const confirmed = await Promise.all(
      claims.map((claim) => within(CONFIRM_LIMIT_MS, this.tell(claim)).catch(() => false)),
    );
    return claims
      .filter(({ status }, index) => !confirmed[index] && timeOfStep(status, 'ready') !== undefined)
      .map(({ metadata }) => metadata.name);
  }

  private async tell(claim: NodeClaim): Promise<boolean> {
    const stream = await this.tunnels.dialAgent(claim, AGENT_SERVICES.images);
    try {
      addAbortSignal(AbortSignal.timeout(CONFIRM_LIMIT_MS), stream);
      return (await text(capped(stream, 16, 'its answer'))) === 'done';
    } finally {
      stream.destroy();
    }
  }

  /** The cluster comes from the node's NodeClaim, so a node can't ask for another's. Without a digest, it gets the list. */
  private async serve(nodeClaim: string, digest: string, response: ServerResponse): Promise<void> {
    const claim = this.hosting.nodeClaim(nodeClaim);
    if (!claim || !isHeld(claim)) throw new EbbtideError('forbidden', 'The gateway does not know this node.');
    if (digest && !DIGEST_PATTERN.test(digest))
      throw new EbbtideError('invalid', 'That is not a SHA-256 digest.');
    const { id } = claim.spec.cluster;
    const path = `clusters/${id}/images`;
    if (!digest)
      return answerJson(
        response,
        listFor(this.hosting.cluster(id), this.controlPlane.call<NodeImage[]>(path, { caller: response })),
      );
    await pipeline(await this.controlPlane.open(`${path}/${digest}`, { caller: response }), response);
  }
}
