import type { ProvisionReply, ProvisionRequest, ReleaseReply, ReleaseRequest } from '@ebbtide/sdk';
import { Handles } from '@ebbtide/service';
import { Controller } from '@nestjs/common';
import { Provisioning } from './provisioning';

@Controller()
export class ProvisioningController {
  constructor(private readonly provisioning: Provisioning) {}

  @Handles('ebb.v1.node-market.provision')
  provision(request: ProvisionRequest): Promise<ProvisionReply> {
    return this.provisioning.provision(request);
  }

  @Handles('ebb.v1.node-market.release')
  release(request: ReleaseRequest): Promise<ReleaseReply> {
    return this.provisioning.release(request);
  }
}
