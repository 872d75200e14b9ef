import type {
  AdmitReply,
  AdmitRequest,
  AgentLogCommand,
  AgentLogReply,
  ProvisionReply,
  ProvisionRequest,
  ReleaseReply,
  ReleaseRequest,
} from '@ebbtide/sdk';
import { Handles } from '@ebbtide/service';
import { Controller } from '@nestjs/common';
import { Admission } from './admission';
import { Provisioning } from './provisioning';

@Controller()
export class CommandsController {
  constructor(
    private readonly provisioning: Provisioning,
    private readonly admission: Admission,
  ) {}

  @Handles('ebb.v1.node-market.provision')
  provision(request: ProvisionRequest): Promise<ProvisionReply> {
    return this.provisioning.provision(request);
  }

  @Handles('ebb.v1.node-market.release')
  release(request: ReleaseRequest): Promise<ReleaseReply> {
    return this.provisioning.release(request);
  }

  @Handles('ebb.v1.node-market.admit')
  admit(request: AdmitRequest): Promise<AdmitReply> {
    return this.admission.admit(request);
  }

  @Handles('ebb.v1.node-market.agent-log')
  agentLog(request: AgentLogCommand): Promise<AgentLogReply> {
    return this.admission.keepLog(request);
  }
}
