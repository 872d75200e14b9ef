import type { AdmitReply, AdmitRequest, AgentLogCommand, AgentLogReply } from '@ebbtide/sdk';
import { Handles } from '@ebbtide/service';
import { Controller } from '@nestjs/common';
import { Admission } from './admission';

@Controller()
export class AdmissionController {
  constructor(private readonly admission: Admission) {}

  @Handles('ebb.v1.node-market.admit')
  admit(request: AdmitRequest): Promise<AdmitReply> {
    return this.admission.admit(request);
  }

  @Handles('ebb.v1.node-market.agent-log')
  agentLog(request: AgentLogCommand): Promise<AgentLogReply> {
    return this.admission.storeLog(request);
  }
}
