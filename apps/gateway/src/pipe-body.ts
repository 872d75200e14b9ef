import type { ClientRequest, IncomingMessage } from 'node:http';

/**
 * Forwards a request's body. A server stops reading a body that it refuses, for example because it is too large. Many
 * clients read no response until they have sent everything, so the rest of the body is read and discarded.
 */
export function pipeBody(request: IncomingMessage, outgoing: ClientRequest): void {
  request.pipe(outgoing);
  outgoing.once('close', () => request.unpipe(outgoing).resume());
  outgoing.once('response', (answer) =>
    answer.once('end', () => outgoing.writableFinished || outgoing.destroy()),
  );
}
