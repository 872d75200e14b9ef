import { Clock } from '@ebbtide/clock';
import { Hosting } from '@ebbtide/hosting';
import { Invalid, verifyWorkloadToken, workloadAudience } from '@ebbtide/market';
import {
  COMMON_LABELS,
  EbbtideError,
  isHeld,
  messageOf,
  type AdmitReply,
  type AdmitRequest,
  type AgentLogCommand,
  type AgentLogReply,
  type NodeClaim,
  type NodeClaimStatus,
  type UnsupportedArchitectureCommand,
  type UnsupportedArchitectureReply,
} from '@ebbtide/sdk';
import { Handles } from '@ebbtide/service';
import { Controller } from '@nestjs/common';
import { Requesters } from '../accounts/requesters';
import { NodeClaimStatuses } from '../nodeclaims/nodeclaim-statuses';
import { Rentals } from '../rentals/rentals';
import { withStep } from '../steps';
import { wantsLog, withReport } from './agent-report';
import { whyUndersized } from './undersized';

/** Anybody can send a wrong token, so a refusal is stored less often. */
const REFUSAL_INTERVAL_MS = 30_000;

/**
 * Handles requests from guests. A guest proves who it is with a workload token from the bidder that won its contract.
 */
@Controller()
export class AdmissionController {
  constructor(
    private readonly hosting: Hosting,
    private readonly rentals: Rentals,
    private readonly requesters: Requesters,
    private readonly statuses: NodeClaimStatuses,
    private readonly clock: Clock,
  ) {}

  /**
   * Admits a guest that is at least as large as its shape. After the first join, only the same public key is admitted.
   */
  @Handles('ebb.v1.node-market.admit')
  async admit({ claimUid, workloadToken, key, hardware }: AdmitRequest): Promise<AdmitReply> {
    const { claim, bidder } = await this.authenticate(claimUid, workloadToken);
    // Until the bidder has written a receipt, the contract may still go to another bidder.
    if (this.rentals.contractOf(claimUid)?.status.phase !== 'Active')
      throw new EbbtideError('unavailable', 'The contract has no receipt yet.');
    const admitted = await this.statuses.update(claim, (latest): NodeClaimStatus => {
      if (!isHeld(latest)) throw notWanted();
      if (latest.status.key === key) return latest.status;
      if (latest.status.key)
        throw new EbbtideError('forbidden', 'publicKey must be the key with which this node first joined.');
      const status = { ...latest.status, bidder, hardware, joinRefusal: undefined };
      const message = hardware && whyUndersized(latest.spec.shape, hardware);
      if (!message) return { ...status, key, steps: withStep(status.steps, 'joined', this.clock.now()) };
      return {
        ...status,
        phase: 'Failed',
        message,
        undersized: true,
        teardown: 'Started',
        endedAt: this.clock.timestamp(),
      };
    });
    if (admitted.status.undersized) throw new EbbtideError('forbidden', admitted.status.message ?? '');
    return { claim: admitted };
  }

  @Handles('ebb.v1.node-market.agent-log')
  async storeLog({ claimUid, workloadToken, ...report }: AgentLogCommand): Promise<AgentLogReply> {
    const { claim, issuedAt } = await this.authenticate(claimUid, workloadToken);
    const stored = await this.statuses.update(claim, ({ status }) =>
      withReport(status, report, issuedAt, this.clock.now()),
    );
    return { wanted: wantsLog(stored.status) };
  }

  /** Fails the NodeClaim of a guest that can't run the node bundle, which also excludes its bidder. */
  @Handles('ebb.v1.node-market.unsupported-architecture')
  async rejectArchitecture({
    claimUid,
    workloadToken,
    architecture,
  }: UnsupportedArchitectureCommand): Promise<UnsupportedArchitectureReply> {
    const { claim, bidder } = await this.authenticate(claimUid, workloadToken);
    const supported = COMMON_LABELS['kubernetes.io/arch'];
    if (architecture === supported)
      throw new EbbtideError('forbidden', `architecture must not be ${supported}, which is supported.`);
    const message = `The bidder's guest is ${architecture}, and this installation has node bundles only for ${supported}. The bidder will not be asked again.`;
    await this.statuses.update(claim, (latest): NodeClaimStatus => {
      if (!isHeld(latest)) throw notWanted();
      if (latest.status.key) throw new EbbtideError('forbidden', 'A guest has already joined as this node.');
      return {
        ...latest.status,
        phase: 'Failed',
        message,
        bidder,
        unsupportedArchitecture: architecture,
        teardown: 'Started',
        endedAt: this.clock.timestamp(),
      };
    });
    return { message };
  }

  /** Stores why a token was not accepted, for `ebb nodes`. */
  private async noteRefusal(claim: NodeClaim, error: unknown): Promise<void> {
    const { key, joinRefusal } = claim.status;
    if (key || this.clock.now() - Date.parse(joinRefusal?.at ?? '') < REFUSAL_INTERVAL_MS) return;
    // The caller is unauthenticated, and a refusal may quote the header of its token.
    const reason =
      error instanceof Invalid
        ? error.message.replace(/"(?!\w{3}" claim [a-z ]{1,30}$).*/s, '…')
        : `The workload token could not be checked: ${messageOf(error)}`;
    const refusal = { at: this.clock.timestamp(), reason: reason.slice(0, 300) };
    await this.statuses.write(claim, { ...claim.status, joinRefusal: refusal });
  }

  private async authenticate(
    claimUid: string,
    token: string,
  ): Promise<{ claim: NodeClaim; bidder: string; issuedAt?: number }> {
    const claim = this.hosting.nodeClaim(claimUid);
    const winner = this.rentals.contractOf(claimUid)?.status.winner;
    // The key with which an adopted node joined was lost with its first NodeClaim, so no guest may join as that node.
    if (!claim || !winner || !isHeld(claim) || claim.spec.adopts) throw notWanted();
    const expected = {
      issuer: winner.issuer,
      subject: winner.subject,
      audience: workloadAudience(claim.spec.account),
    };
    const verifying = verifyWorkloadToken(this.requesters.reader, token, expected);
    const { issuedAt } = await verifying.catch(async (error: unknown) => {
      await this.noteRefusal(this.hosting.nodeClaim(claimUid) ?? claim, error).catch(() => undefined);
      throw new EbbtideError(error instanceof Invalid ? 'unauthorized' : 'unavailable', messageOf(error));
    });
    // The contract may have gone to another bidder while the token was being verified.
    if (this.rentals.contractOf(claimUid)?.status.winner?.bidder !== winner.bidder) throw notWanted();
    return { claim: this.hosting.nodeClaim(claimUid) ?? claim, bidder: winner.bidder, issuedAt };
  }
}

function notWanted(): EbbtideError {
  return new EbbtideError('unauthorized', 'claimUid must name a live NodeClaim whose bid was accepted.');
}
