import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { listFolder, readState, writeState } from '@ebbtide/files';
import type { Accepts, Endpoint, Ref, Stored, ValueOf } from '@ebbtide/market';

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
export class ContractStore {
  private readonly folder: string;
  private readonly contracts = new Map<string, Contract>();

  constructor(stateDir: string) {
    this.folder = join(stateDir, 'contracts');
    for (const file of listFolder(this.folder)) {
      const contract = readState<Contract>(join(this.folder, file));
      if (contract) this.contracts.set(contract.id, contract);
    }
  }

  get(id: string): Contract | undefined {
    return this.contracts.get(id);
  }

  all(): Contract[] {
    return [...this.contracts.values()];
  }

  save(contract: Contract): void {
    writeState(join(this.folder, `${contract.id}.json`), contract);
    this.contracts.set(contract.id, contract);
  }

  remove({ id }: Contract): void {
    rmSync(join(this.folder, `${id}.json`), { force: true });
    this.contracts.delete(id);
  }
}
