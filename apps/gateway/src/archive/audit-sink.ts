import { Hosting } from '@ebbtide/hosting';
import { messageOf } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { CallbackServer } from '../control-plane/callback-server';
import { Archive } from './archive';

/** Takes the audit events of API servers that have no lasting disk. One that is refused is sent again. */
@Injectable()
export class AuditSink {
  readonly server = new CallbackServer((cluster, request, response) => {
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
}
