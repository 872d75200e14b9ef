import { Clock } from '@ebbtide/clock';
import { Hosting, isUnchanged } from '@ebbtide/hosting';
import { ComputeContracts, type ComputeContract, type ComputeContractStatus, type Step } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Rentals } from '../rentals/rentals';
import { withStep } from '../steps';

/** The only writer of ComputeContract statuses. */
@Injectable()
export class ContractStatuses {
  constructor(
    private readonly hosting: Hosting,
    private readonly rentals: Rentals,
    private readonly clock: Clock,
  ) {}

  /** Fails if the contract changed since it was read, so that nothing acts on a decision that was not stored. */
  async record(
    contract: ComputeContract,
    change: Partial<ComputeContractStatus>,
    step?: Step['step'],
  ): Promise<ComputeContract> {
    const steps = step ? withStep(contract.status.steps, step, this.clock.now()) : contract.status.steps;
    const status = { ...contract.status, message: undefined, ...change, steps };
    if (isUnchanged(contract.status, status)) return contract;
    return this.rentals.contracts.observe(
      await this.hosting.api.replace(ComputeContracts, { ...contract, status }, 'status'),
    );
  }
}
