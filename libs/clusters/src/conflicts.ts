import { backoffMs, retrying } from '@ebbtide/concurrency';
import { isConflict } from '@ebbtide/controller-kit';
import { EbbtideError } from '@ebbtide/sdk';

const MAX_ATTEMPTS = 30;

/** Retries a read followed by a conditional write, until the write has no conflict. */
export function retryOnConflict<T>(what: string, attempt: () => Promise<T>): Promise<T> {
  return retrying(attempt, (error, failures) => {
    if (!isConflict(error)) return false;
    if (failures < MAX_ATTEMPTS) return backoffMs(failures, 5, 250);
    throw new EbbtideError(
      'unavailable',
      `Too many other changes to ${what} are being made at the same time. Try again.`,
    );
  });
}
