import { addAbortSignal } from 'node:stream';
import { text } from 'node:stream/consumers';
import { capped } from '@ebbtide/concurrency';
import { Hosting } from '@ebbtide/hosting';
import {
  EbbtideError,
  isHeld,
  messageOf,
  type NetworkRulesReply,
  type NetworkRulesRequest,
  type NodeClaim,
} from '@ebbtide/sdk';
import { Handles } from '@ebbtide/service';
import { AGENT_SERVICES, isRefusedByNode } from '@ebbtide/tunnel';
import { Controller } from '@nestjs/common';
import { Tunnels } from '../nodes/tunnels';

const ANSWER_TIMEOUT_MS = 15_000;
const MAX_ANSWER_BYTES = 2 ** 15;

/** Passes cloud-controller's NetworkPolicy rules to a node's agent. */
@Controller()
export class NodeRulesController {
  constructor(
    private readonly hosting: Hosting,
    private readonly tunnels: Tunnels,
  ) {}

  @Handles('ebb.v1.gateway.network-rules')
  async deliver({ cluster, claimUid, update }: NetworkRulesRequest): Promise<NetworkRulesReply> {
    const claim = this.hosting.nodeClaim(claimUid);
    if (claim?.spec.cluster.id !== cluster.id || !isHeld(claim))
      throw new EbbtideError('not-found', 'The cluster holds no such node.');
    return this.exchange(claim, update).then(
      (answer) => ({ answer }),
      (error: unknown) => {
        if (isRefusedByNode(error)) return {};
        throw new EbbtideError('unavailable', `The node was not reached: ${messageOf(error)}.`);
      },
    );
  }

  private async exchange(claim: NodeClaim, update: string): Promise<string> {
    const stream = await this.tunnels.dialAgent(claim, AGENT_SERVICES.networkRules);
    try {
      addAbortSignal(AbortSignal.timeout(ANSWER_TIMEOUT_MS), stream).write(`${update}\n`);
      return await text(capped(stream, MAX_ANSWER_BYTES, 'its answer'));
    } finally {
      stream.destroy();
    }
  }
}
