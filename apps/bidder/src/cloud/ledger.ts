import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { listFolder, readState, writeState } from '@ebbtide/files';

/** The machine of one contract, from before it is asked for until it is known to be gone. */
export interface Entry {
  contract: string;
  size: string;
  pricePerHour: number;
  /** When the contract began, in milliseconds since the epoch. */
  since: number;
  /** When the one create call that may have had an effect was sent. */
  sentAt?: number;
  machine?: string;
  /** Whether the machine was ever seen running. */
  booted?: boolean;
}

/** What may be billed, one file a contract. An entry is saved before the call that it describes is made. */
export class Ledger {
  private readonly folder: string;
  private readonly entries = new Map<string, Entry>();

  constructor(stateDir: string) {
    this.folder = join(stateDir, 'cloud');
    for (const file of listFolder(this.folder)) {
      const entry = readState<Entry>(join(this.folder, file));
      if (entry) this.entries.set(entry.contract, entry);
    }
  }

  get(contract: string): Entry | undefined {
    return this.entries.get(contract);
  }

  all(): Entry[] {
    return [...this.entries.values()];
  }

  save(entry: Entry): Entry {
    writeState(join(this.folder, `${entry.contract}.json`), entry);
    this.entries.set(entry.contract, entry);
    return entry;
  }

  remove(contract: string): void {
    rmSync(join(this.folder, `${contract}.json`), { force: true });
    this.entries.delete(contract);
  }
}
