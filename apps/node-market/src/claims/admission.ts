import { Hosting } from '@ebbtide/hosting';
import { Invalid, verifyWorkloadToken, workloadAudience } from '@ebbtide/market';
import { EbbtideError, isHeld, messageOf, type AdmitReply, type AdmitRequest } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { Requesters } from '../contracts/requesters';
import { Rentals } from '../infra/rentals';
import { withStep } from '../steps';
import { ClaimStatuses } from './claim-statuses';

/** Decides whether a guest may join: it has the winning bidder's token for this contract, and is the first. */
@Injectable()
export class Admission {
  constructor(
    private readonly hosting: Hosting,
    private readonly rentals: Rentals,
    private readonly requesters: Requesters,
    private readonly statuses: ClaimStatuses,
  ) {}

  async admit({ claimUid, workloadToken, key }: AdmitRequest): Promise<AdmitReply> {
    const claim = this.hosting.claim(claimUid);
    const winner = this.rentals.contractOf(claimUid)?.status.winner;
    if (!claim || !winner || !isHeld(claim)) throw notWanted();
    const expected = {
      issuer: winner.issuer,
      subject: winner.subject,
      audience: workloadAudience(claim.spec.account),
    };
    await verifyWorkloadToken(this.requesters.reader.http, workloadToken, expected).catch(
      (error: unknown) => {
        throw new EbbtideError(error instanceof Invalid ? 'unauthorized' : 'unavailable', messageOf(error));
      },
    );
    const admitted = await this.statuses.update(this.hosting.claim(claimUid) ?? claim, (latest) => {
      if (!isHeld(latest)) throw notWanted();
      if ((latest.status.key ?? key) !== key)
        throw new EbbtideError('forbidden', 'publicKey must be the key with which this claim first joined.');
      return { ...latest.status, key, steps: withStep(latest.status.steps, 'joined', Date.now()) };
    });
    return { claim: admitted };
  }
}

function notWanted(): EbbtideError {
  return new EbbtideError('unauthorized', 'claimUid must name a live claim whose bid was accepted.');
}
