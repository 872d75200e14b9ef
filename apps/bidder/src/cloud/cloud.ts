export interface Size {
  name: string;
  cpus: number;
  memoryMiB: number;
  diskMiB: number;
  pricePerHour: number;
}

export interface Machine {
  /** The cloud's id for it. */
  id: string;
  /** The contract that it was created for. */
  contract: string;
  /** A machine that is off is still billed. */
  state: 'starting' | 'running' | 'off';
  pricePerHour: number;
  address?: string;
}

/**
 * What the bidder needs of a cloud. A method that fails throws a `CloudError`, and never repeats a call itself.
 * Ceilings, retries and the sweep are `CloudDriver`'s.
 */
export interface Cloud {
  readonly maxUserDataBytes: number;
  /** The sizes that can be created now. */
  sizes(): Promise<Size[]>;
  /** The machines that this bidder created, and no others. A machine may be missing from it for a short time. */
  list(): Promise<Machine[]>;
  /** Undefined if the machine is gone. */
  get(id: string): Promise<Machine | undefined>;
  /** Marks the machine as this bidder's and this contract's in the same call that creates it. */
  create(contract: string, size: string, userData: string): Promise<Machine>;
  /** Also resolves if the machine is gone already. */
  delete(id: string): Promise<void>;
}

/**
 * `refused`: the call had no effect, and repeating it will not help. `deferred`: it had no effect, and may work later.
 * `unknown`: it may have had its effect.
 */
export type Outcome = 'refused' | 'deferred' | 'unknown';

export class CloudError extends Error {
  /** `summary` is a clause that requesters may read. `detail` may be about the account, so it is only logged. */
  constructor(
    readonly outcome: Outcome,
    readonly summary: string,
    detail: string,
  ) {
    super(`${summary}: ${detail}`);
  }
}

export function summaryOf(error: unknown): string {
  return error instanceof CloudError ? error.summary : 'the bidder failed to prepare a call to its cloud';
}
