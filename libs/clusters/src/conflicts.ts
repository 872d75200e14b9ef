import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '@ebbtide/concurrency';
import { isConflict } from '@ebbtide/controller-kit';
import { EbbtideError } from '@ebbtide/sdk';

const MAX_ATTEMPTS = 30;

/** Repeats a read and its guarded write, until no other write comes between them. */
export async function despiteConflicts<T>(what: string, attempt: () => Promise<T>): Promise<T> {
  for (let failures = 1; failures <= MAX_ATTEMPTS; failures++) {
    try {
      return await attempt();
    } catch (error) {
      if (!isConflict(error)) throw error;
      await sleep(backoffMs(failures, 5, 250));
    }
  }
  throw new EbbtideError('unavailable', `Others keep changing ${what}. Try again.`);
}
