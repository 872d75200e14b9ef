import { join } from 'node:path';
import { StateFolder } from '../state-folder';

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
export class Ledger extends StateFolder<Entry> {
  constructor(stateDir: string) {
    super(join(stateDir, 'cloud'), ({ contract }) => contract);
  }
}
