import { join } from 'node:path';
import type { Accepts, Endpoint, Ref, Stored, ValueOf } from '@ebbtide/market';
import { StateFolder } from './state-folder';

/** A contract, from its accept until its end has been published. */
export interface Contract {
  /** Also the guest's id. */
  id: string;
  accept: Stored<ValueOf<typeof Accepts>>;
  vm: Ref;
  role: string;
  address: string;
  /** The hash of the secret with which the guest logs in to the issuer. */
  loginHash: string;
  size: { cpus: number; memoryMiB: number };
  expiresAt: string;
  dialect: Endpoint['dialect'];
  receipt?: Ref;
  /** Whether the `vm.onNetwork` event, which gives the requester the guest's address, has been published. */
  announced?: boolean;
  end?: { reason: string; message?: string; observedAt: string; request?: Ref };
}

/** The contracts, one file each, so that they outlive a restart of the bidder as the guests do. */
export class ContractStore extends StateFolder<Contract> {
  constructor(stateDir: string) {
    super(join(stateDir, 'contracts'), ({ id }) => id);
  }
}
