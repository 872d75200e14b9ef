import { createServer } from 'node:http';
import type { Duplex } from 'node:stream';
import { Hosting } from '@ebbtide/hosting';
import { messageOf } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { Archive } from './archive';

/** Takes the audit events of API servers that have no lasting disk. One that is refused is sent again. */
@Injectable()
export class AuditSink {
  private readonly clusterIds = new WeakMap<Duplex, string>();
  private readonly server = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
    const cluster = this.clusterIds.get(request.socket) ?? '';
    // Its log is about to be erased, or has been.
    if (!this.hosting.cluster(cluster)) return void response.end();
    this.archive.appendAudit(cluster, request).then(
      () => response.end(),
      (error: unknown) => {
        this.log.warn({ cluster, error: messageOf(error) }, 'Audit events could not be stored');
        response.writeHead(500).end();
      },
    );
  });

  constructor(
    private readonly hosting: Hosting,
    private readonly archive: Archive,
    private readonly log: Log,
  ) {}

  /** Takes a stream from the API server of this cluster. */
  accept(clusterId: string, stream: Duplex): void {
    this.clusterIds.set(stream, clusterId);
    this.server.emit('connection', stream);
  }
}
