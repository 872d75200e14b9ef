import { Clock } from '@ebbtide/clock';
import type { Logger } from '@ebbtide/controller-kit';

const clock = new Clock();

// A full or failing disk must not end the agent.
process.stdout.on('error', () => undefined);

export function log(message: string): void {
  process.stdout.write(`${clock.timestamp()} ${message}\n`);
}

/** A controller's logger, which starts each failure's line with `summary`. */
export function failureLog(summary: string): Logger {
  return { warn: (fields: object) => log(`${summary}: ${JSON.stringify(fields)}`) };
}
