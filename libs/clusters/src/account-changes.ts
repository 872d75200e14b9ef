import { KeyedMutex } from '@ebbtide/concurrency';
import { isConflict } from '@ebbtide/controller-kit';
import { FINALIZER, Hosting, WatchedAccounts } from '@ebbtide/hosting';
import { Accounts, EbbtideError, type Account } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { despiteConflicts } from './conflicts';
import { restrictionsRef } from './kept-restrictions';

/** Writes to Accounts, of which no two overwrite each other. */
@Injectable()
export class AccountChanges {
  private readonly turns = new KeyedMutex();

  constructor(
    private readonly hosting: Hosting,
    private readonly accounts: WatchedAccounts,
  ) {}

  /** Makes the Account, unless it is there. It takes over the restrictions of a deleted one. */
  async open(did: string): Promise<Account> {
    const { api } = this.hosting;
    const ref = this.accounts.refOf(did);
    const known = await api.get(Accounts, ref);
    if (known) return this.accounts.informer.observe(known);
    const kept = await api.get(Accounts, restrictionsRef(ref));
    const created = await api
      .create(Accounts, { metadata: { ...ref, finalizers: [FINALIZER] }, spec: kept?.spec ?? { did } })
      .catch((error: unknown) => (isConflict(error) ? undefined : Promise.reject(error)));
    if (!created) return this.open(did);
    if (kept) await api.delete(Accounts, kept.metadata);
    return this.accounts.informer.observe(created);
  }

  /** Merges what `patchFor` returns. If someone else writes in between, `patchFor` is asked again. */
  change(
    did: string,
    patchFor: (account: Account) => object | Promise<object>,
    part: 'spec' | 'status' = 'spec',
  ): Promise<Account> {
    const { api } = this.hosting;
    const attempt = async (): Promise<Account> => {
      const account = await api.get(Accounts, this.accounts.refOf(did));
      if (!account) throw new EbbtideError('not-found', `There is no account ${did} here.`);
      const body = {
        metadata: { resourceVersion: account.metadata.resourceVersion },
        [part]: await patchFor(account),
      };
      const subresource = part === 'status' ? part : undefined;
      return this.accounts.informer.observe(await api.patch(Accounts, account.metadata, body, subresource));
    };
    return this.turns.run(did, () => despiteConflicts(`account ${did}`, attempt));
  }
}
