import { createServer, type IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { InternalClients, VolumeCache } from '@ebbtide/clusters';
import { pollUntil } from '@ebbtide/concurrency';
import { keyOf } from '@ebbtide/controller-kit';
import { Hosting } from '@ebbtide/hosting';
import {
  DURABLE,
  EbbtideError,
  isHeld,
  rentalUid,
  VOLUME_HANDLE_PATTERN,
  volumeResourceName,
  Volumes,
  type Volume,
} from '@ebbtide/sdk';
import type { HostPort } from '@ebbtide/sockets';
import { spliceInBatches } from '@ebbtide/tunnel';
import { acceptUpgrade, answerJson, NODE_VOLUMES_PATH, refuseUpgrade, type Attached } from '@ebbtide/volumes';
import { Injectable } from '@nestjs/common';
import { Groups } from '../groups';
import { Tunnels } from '../nodes/tunnels';

/** How long a node's request waits for the volume's server to be ready. */
const HOLD_MS = 10_000;
const SILENCE_LIMIT_MS = 60_000;
const MAX_CONNECTIONS_A_NODE = 4 * DURABLE.perNode;

/** A node's request for a volume. The volume handle is looked up only in that node's own cluster. */
interface VolumeRequest {
  nodeClaim: string;
  ref: { namespace: string; name: string };
  attachment: string | undefined;
}

/** Connects nodes to the servers of the volumes that are attached to them. Each volume has its own connection. */
@Injectable()
export class NodeVolumeAccess {
  /** By the uid of each node's NodeClaim. */
  private readonly connections = new Groups<Socket>();
  private readonly callers = new WeakMap<Socket, string>();

  constructor(
    private readonly hosting: Hosting,
    private readonly volumes: VolumeCache,
    private readonly clients: InternalClients,
    tunnels: Tunnels,
  ) {
    const server = createServer((request, response) => {
      response.shouldKeepAlive = false;
      answerJson(response, this.describe(request));
    }).on('upgrade', (request: IncomingMessage, socket: Socket) => {
      this.connect(request, socket).catch((error: unknown) => refuseUpgrade(socket, error));
    });
    tunnels.onPlainConnection = (nodeClaim, socket) => {
      if (this.connections.count(nodeClaim) >= MAX_CONNECTIONS_A_NODE) return void socket.destroy();
      socket.once('close', this.connections.add(nodeClaim, socket));
      this.callers.set(socket, nodeClaim);
      server.emit('connection', socket);
      socket.setTimeout(SILENCE_LIMIT_MS, () => socket.destroy());
    };
    // The volume's server closes a released node's connections too, so safety does not depend on this.
    hosting.nodeClaims.onChange((claim, { deleted }) => {
      if (deleted || !isHeld(claim))
        for (const socket of this.connections.of(rentalUid(claim))) socket.destroy();
    });
  }

  private async describe(request: IncomingMessage): Promise<Attached> {
    const { attached } = await this.whenServed(this.parseRequest(request));
    return attached;
  }

  private async connect(request: IncomingMessage, socket: Socket): Promise<void> {
    socket.on('error', () => socket.destroy());
    const asked = this.parseRequest(request);
    if (!asked.attachment) throw new EbbtideError('invalid', 'attachment must be given.');
    const { volume, address } = await this.whenServed(asked);
    const server = await this.clients.ofVolume(volume, address);
    const upstream = await server.connect(asked.attachment).catch(() => {
      throw new EbbtideError('unavailable', "The volume's server does not answer.");
    });
    spliceInBatches(acceptUpgrade(socket), upstream);
  }

  private parseRequest({ url = '', socket }: IncomingMessage): VolumeRequest {
    const { pathname, searchParams } = new URL(url, 'https://gateway');
    const nodeClaim = this.callers.get(socket) ?? '';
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
