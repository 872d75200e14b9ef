import type { ClientRequest, IncomingMessage } from 'node:http';

/**
 * A server stops reading a body that it refuses, as one that is too large. Many clients read no answer until
 * they have sent everything, so the rest is read and dropped.
 */
export function pipeBody(request: IncomingMessage, outgoing: ClientRequest): void {
  request.pipe(outgoing);
  outgoing.once('close', () => request.unpipe(outgoing).resume());
  outgoing.once('response', (answer) =>
    answer.once('end', () => outgoing.writableFinished || outgoing.destroy()),
  );
}
