import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { InternalClients, VolumeCache } from '@ebbtide/clusters';
import { pollUntil } from '@ebbtide/concurrency';
import { keyOf } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import { EbbtideError, VOLUME_HANDLE_PATTERN, volumeResourceName, Volumes, type Volume } from '@ebbtide/sdk';
import type { HostPort } from '@ebbtide/sockets';
import { spliceInBatches } from '@ebbtide/tunnel';
import { acceptUpgrade, answerJson, NODE_VOLUMES_PATH, refuseUpgrade, type Attached } from '@ebbtide/volumes';
import { Injectable } from '@nestjs/common';
import { NodeRequests } from '../nodes/node-requests';

/** How long a node's request waits for the volume's server to be ready. */
const HOLD_MS = 10_000;

/** A node's request for a volume. The volume handle is looked up only in that node's own cluster. */
interface VolumeRequest {
  nodeClaim: string;
  ref: { namespace: string; name: string };
  attachment: string | undefined;
}

/** Connects nodes to the servers of the volumes that are attached to them. Each volume has its own connection. */
@Injectable()
export class NodeVolumeAccess {
  constructor(
    private readonly hosting: Hosting,
    private readonly volumes: VolumeCache,
    private readonly clients: InternalClients,
    requests: NodeRequests,
  ) {
    requests.routes.set(NODE_VOLUMES_PATH, {
      request: (nodeClaim, request, response) => answerJson(response, this.describe(nodeClaim, request)),
      upgrade: (nodeClaim, request, socket) =>
        void this.connect(nodeClaim, request, socket).catch((error: unknown) => refuseUpgrade(socket, error)),
    });
  }

  private async describe(nodeClaim: string, request: IncomingMessage): Promise<Attached> {
    const { attached } = await this.whenServed(this.parseRequest(nodeClaim, request));
    return attached;
  }

  private async connect(nodeClaim: string, request: IncomingMessage, socket: Socket): Promise<void> {
    const asked = this.parseRequest(nodeClaim, request);
    if (!asked.attachment) throw new EbbtideError('invalid', 'attachment must be given.');
    const { volume, address } = await this.whenServed(asked);
    const server = await this.clients.ofVolume(volume, address);
    const upstream = await server.connect(asked.attachment).catch(() => {
      throw new EbbtideError('unavailable', "The volume's server does not answer.");
    });
    spliceInBatches(acceptUpgrade(socket), upstream);
  }

  private parseRequest(nodeClaim: string, { url = '' }: IncomingMessage): VolumeRequest {
    const { pathname, searchParams } = new URL(url, 'https://gateway');
    const cluster = this.hosting.nodeClaim(nodeClaim)?.spec.cluster;
    const handle = pathname.startsWith(NODE_VOLUMES_PATH) ? pathname.slice(NODE_VOLUMES_PATH.length) : '';
    if (!cluster) throw new EbbtideError('unavailable', 'The gateway does not know this node.');
    if (!VOLUME_HANDLE_PATTERN.test(handle)) throw noSuchVolume();
    const ref = { namespace: cluster.namespace, name: volumeResourceName(cluster.id, handle) };
    return { nodeClaim, ref, attachment: searchParams.get('attachment') ?? undefined };
  }

  private async whenServed(asked: VolumeRequest): Promise<Served> {
    const cached = (): Served | EbbtideError =>
      this.checkAttachment(asked, this.volumes.informer.get(keyOf(asked.ref)));
    const isSettled = (verdict = cached()): boolean =>
      !(verdict instanceof EbbtideError) || verdict.code === 'forbidden' || verdict.code === 'not-found';
    await pollUntil(() => isSettled(), { timeoutMs: HOLD_MS, intervalMs: 10 });
    let verdict = cached();
    // A node unmounts after a permanent error, and our cache may be older than that of the replica that it asked
    // before. So such an error is confirmed with the API server.
    if (verdict instanceof EbbtideError && isSettled(verdict))
      verdict = this.checkAttachment(asked, await this.hosting.api.get(Volumes, asked.ref));
    if (verdict instanceof EbbtideError) throw verdict;
    return verdict;
  }

  private checkAttachment(
    { nodeClaim, attachment: mounted }: VolumeRequest,
    volume: Volume | undefined,
  ): Served | EbbtideError {
    if (!volume) return noSuchVolume();
    const { spec, status } = volume;
    if (mounted && mounted !== (spec.attachment ?? spec.lastAttachment)?.id)
      return new EbbtideError('forbidden', 'This attachment of the volume was replaced.');
    const attachment = this.volumes.attachmentOf(volume);
    if (attachment?.nodeClaim !== nodeClaim)
      return new EbbtideError(
        'conflict',
        attachment
          ? `The volume is attached to the node ${attachment.node}.`
          : 'The volume is not attached to this node.',
      );
    if (status.server?.attachment !== attachment.id)
      return new EbbtideError(
        'unavailable',
        status.problem?.message ?? "The volume's server has not started yet.",
      );
    const { size, host, port } = status.server;
    return { volume, address: { host, port }, attached: { attachment: attachment.id, size } };
  }
}

interface Served {
  volume: Volume;
  address: HostPort;
  attached: Attached;
}

function noSuchVolume(): EbbtideError {
  return new EbbtideError('not-found', 'This cluster has no volume with that handle.');
}
