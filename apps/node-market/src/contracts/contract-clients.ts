import type { ComputeContract } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Requesters } from '../accounts/requesters';
import { NodeMarketSettings } from '../settings';
import { ContractClient } from './contract-client';

/** Makes the client for a contract, signed in as the owner of the contract's cluster. */
@Injectable()
export class ContractClients {
  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly requesters: Requesters,
  ) {}

  async for({ spec }: ComputeContract): Promise<ContractClient> {
    return new ContractClient(await this.requesters.of(spec.account), spec, this.settings.marketUrl);
  }
}
