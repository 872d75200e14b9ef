import { join } from 'node:path';
import type { Clock } from '@ebbtide/clock';
import { readState, writeState } from '@ebbtide/files';
import { parseAs } from '@ebbtide/market';
import { revSchema } from '@ebbtide/repo-stream';
import type { Logger } from 'pino';
import * as z from 'zod';

const SAVE_INTERVAL_MS = 10_000;
/** Replaying more of a busy stream would delay new events, and reading the repositories covers the gap anyway. */
const CURSOR_LIFETIME_MS = 600_000;

const positionsSchema = z.object({
  savedAt: z.iso.datetime(),
  /** By the stream's URL. */
  cursors: z.record(z.string(), z.int().min(0)),
  /** By DID. */
  revs: z.record(z.string(), revSchema),
});

export type Positions = Omit<z.infer<typeof positionsSchema>, 'savedAt'>;

/** How far the bidder has followed each stream and each repository. Losing it only causes records to be read again. */
export class PositionStore {
  private readonly file: string;
  private saved = { text: '', at: 0 };

  constructor(
    stateDir: string,
    private readonly log: Logger,
    private readonly clock: Clock,
  ) {
    this.file = join(stateDir, 'following.json');
  }

  load(): Positions {
    try {
      const stored = readState<object>(this.file);
      if (stored) {
        const { savedAt, cursors, revs } = parseAs(positionsSchema, stored, this.file);
        return { revs, cursors: this.clock.now() - Date.parse(savedAt) < CURSOR_LIFETIME_MS ? cursors : {} };
      }
    } catch (error) {
      this.log.warn({ error: (error as Error).message }, 'The saved positions are ignored');
    }
    return { cursors: {}, revs: {} };
  }

  /** Writes at most every ten seconds, and only after a change. */
  saveIfDue(current: () => Positions): void {
    if (Math.abs(this.clock.now() - this.saved.at) < SAVE_INTERVAL_MS) return;
    this.saved.at = this.clock.now();
    const positions = current();
    const text = JSON.stringify(positions);
    if (text === this.saved.text) return;
    try {
      writeState(this.file, { savedAt: this.clock.timestamp(), ...positions });
      this.saved.text = text;
    } catch (error) {
      this.log.warn({ error: (error as Error).message }, 'Saving the positions failed and will be retried');
    }
  }
}
