import type { ServerResponse } from 'node:http';
import { KeyedMutex } from '@ebbtide/concurrency';
import { EbbtideError, WAITS_FOR_HEADER } from '@ebbtide/sdk';

/** A client gives up on a gateway that is silent for minutes. */
export const PROGRESS_MS = 10_000;

/** Each backup and restore has a file on our disk, so those of one account run one at a time. */
export class TransferQueue {
  private readonly turns = new KeyedMutex();
  /** By account, the description of the one that runs. */
  private readonly running = new Map<string, string>();

  /** The signal aborts when the client leaves. Work whose client has left by its turn is never begun. */
  run<T>(
    account: string,
    description: string,
    response: ServerResponse,
    work: (signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const left = new AbortController();
    const abort = (): void => left.abort(new EbbtideError('invalid', 'The client closed the connection.'));
    if (response.destroyed || response.req.socket.destroyed) abort();
    response.once('close', () => response.writableFinished || abort());

    const tell = (): void => tellOfWait(response, this.running.get(account));
    const timer = setInterval(tell, PROGRESS_MS);
    tell();
    return this.turns
      .run(account, async () => {
        clearInterval(timer);
        left.signal.throwIfAborted();
        this.running.set(account, description);
        return work(left.signal).finally(() => this.running.delete(account));
      })
      .catch((error: unknown) => Promise.reject(left.signal.aborted ? (left.signal.reason as Error) : error));
  }
}

/** Only a client that asks is told, since some take an interim answer for the final one. */
function tellOfWait({ req, socket }: ServerResponse, other: string | undefined): void {
  if (!other || !socket?.writable || !/\bprocessing\b/i.test(String(req.headers['prefer']))) return;
  // Node's own writeProcessing sends no headers.
  socket.write(`HTTP/1.1 102 Processing\r\n${WAITS_FOR_HEADER}: ${other}\r\n\r\n`);
}
