import type { Endpoint, Participant, Stored, SubmitBid, SubmitEvent } from '@ebbtide/market';
import type { Logger } from 'pino';

interface Requester {
  did: string;
  /** A URL or `did#service`. A requester that runs no server gives none. */
  url: string | undefined;
  dialect: Endpoint['dialect'];
}

/**
 * Notifies requesters of new records. This is best effort, because a requester can compute each record's key and poll
 * for it.
 */
export class Pushes {
  constructor(
    private readonly self: Participant,
    private readonly log: Logger,
  ) {}

  send(
    procedure: typeof SubmitBid | typeof SubmitEvent,
    { uri, cid, value }: Stored<unknown>,
    { did, url, dialect }: Requester,
  ): void {
    if (!url) return;
    this.self
      .call(did, { url, dialect }, procedure, { uri, cid, record: value })
      .catch((error: Error) => this.log.warn({ record: uri, error: error.message }, 'A push failed'));
  }
}
