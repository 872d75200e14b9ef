import { stateOf } from '@ebbtide/authorization';
import { KeyedMutex } from '@ebbtide/concurrency';
import { Invalid, Vouches, XrpcError } from '@ebbtide/market';
import { EbbtideError, messageOf, type VouchCommand, type VouchReply } from '@ebbtide/sdk';
import { Handles } from '@ebbtide/service';
import { Controller } from '@nestjs/common';
import { Requesters } from '../accounts/requesters';
import { SignInSecrets } from '../accounts/sign-in-secrets';
import { BidderDirectory } from './directory';
import { planVouchChange, type ExistingVouch } from './vouch-change';

/** Writes and removes the vouches by which an account trusts bidders. */
@Controller()
export class VouchesController {
  private readonly mutex = new KeyedMutex();

  constructor(
    private readonly requesters: Requesters,
    private readonly signIns: SignInSecrets,
    private readonly directory: BidderDirectory,
  ) {}

  /** Serves `ebb bidders trust` and `ebb bidders untrust`. */
  @Handles('ebb.v1.node-market.vouch')
  vouch(command: VouchCommand): Promise<VouchReply> {
    const { account, bidder, vouched } = command;
    if (bidder.includes('%'))
      throw new EbbtideError(
        'invalid',
        "A did:web with a port can't be vouched for: it is not a record key.",
      );
    return this.mutex.run(account, async () => {
      const reply = await this.change(command).catch((error: unknown) => {
        throw this.explain(account, error);
      });
      await this.directory.noteVouch(account, bidder, vouched);
      return reply;
    });
  }

  private async change(command: VouchCommand): Promise<VouchReply> {
    const { account, bidder } = command;
    const { action, discarded } = planVouchChange(await this.read(account, bidder), command);
    if (action === 'none') return { changed: false };
    const self = await this.requesters.of(account);
    if (action === 'delete') await self.delete(Vouches, bidder);
    else await self[action](Vouches, bidder, { kind: 'vouch' });
    return { changed: true, discarded };
  }

  private read(account: string, bidder: string): Promise<ExistingVouch> {
    return this.requesters.reader.find(account, Vouches, bidder).then(
      (record) => record?.value,
      (error: Error) => (error instanceof Invalid ? 'malformed' : Promise.reject(error)),
    );
  }

  private explain(account: string, error: unknown): EbbtideError {
    if (error instanceof EbbtideError) return error;
    const signInAgain = (why: string): EbbtideError =>
      new EbbtideError('forbidden', `${why} Run \`ebb login\` to sign in again, and then repeat this.`);
    if (error instanceof XrpcError && error.error === 'ScopeMissingError')
      return signInAgain('Your sign-in lets this installation rent nodes, but not write vouches.');
    if (['None', 'Lapsed'].includes(stateOf(this.signIns.of(account))))
      return signInAgain('This installation is not authorised to write to your atproto repository.');
    return new EbbtideError('unavailable', `The vouch could not be changed. ${messageOf(error)}`);
  }
}
