import type { ServerResponse } from 'node:http';
import { writeProcessing } from '@ebbtide/clusters';
import { KeyedMutex } from '@ebbtide/concurrency';
import { EbbtideError } from '@ebbtide/sdk';

/** How often a waiting client is sent `102 Processing`, since clients time out on a silent connection. */
export const PROGRESS_MS = 10_000;

/** Runs an account's backups and restores one at a time, because each needs a temporary file on this service's disk. */
export class TransferQueue {
  private readonly mutex = new KeyedMutex();
  /** By account, a description of the transfer that is running. */
  private readonly running = new Map<string, string>();

  /** The signal aborts when the client disconnects. If it disconnects while queued, `work` is never called. */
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

    const notify = (): void => sendWaitNotice(response, this.running.get(account));
    const timer = setInterval(notify, PROGRESS_MS);
    notify();
    return this.mutex
      .run(account, async () => {
        clearInterval(timer);
        left.signal.throwIfAborted();
        this.running.set(account, description);
        return work(left.signal).finally(() => this.running.delete(account));
      })
      .catch((error: unknown) => Promise.reject(left.signal.aborted ? (left.signal.reason as Error) : error));
  }
}

/** Sends `102 Processing` only if the client asked for it, since some clients mistake it for the final response. */
function sendWaitNotice({ req, socket }: ServerResponse, other: string | undefined): void {
  if (!other || !socket?.writable || !/\bprocessing\b/i.test(String(req.headers['prefer']))) return;
  writeProcessing(socket, other);
}
