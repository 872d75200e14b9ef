import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '@ebbtide/concurrency';
import { isConflict } from '@ebbtide/controller-kit';
import { EbbtideError } from '@ebbtide/sdk';

const MAX_ATTEMPTS = 30;

/** Retries a read followed by a conditional write, until the write has no conflict. */
export async function retryOnConflict<T>(what: string, attempt: () => Promise<T>): Promise<T> {
  for (let failures = 1; failures <= MAX_ATTEMPTS; failures++) {
    try {
      return await attempt();
    } catch (error) {
      if (!isConflict(error)) throw error;
      await sleep(backoffMs(failures, 5, 250));
    }
  }
  throw new EbbtideError(
    'unavailable',
    `Too many other changes to ${what} are being made at the same time. Try again.`,
  );
}
