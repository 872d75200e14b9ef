import { KeyedMutex } from '@ebbtide/concurrency';
import { isConflict } from '@ebbtide/controller-kit';
import { FINALIZER, Hosting, AccountCache } from '@ebbtide/hosting';
import { Accounts, EbbtideError, type Account } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { retryOnConflict } from './conflicts';
import { restrictionsRef } from './kept-restrictions';

/** Creates and updates Accounts with optimistic concurrency, so that no write overwrites another. */
@Injectable()
export class AccountChanges {
  private readonly mutex = new KeyedMutex();

  constructor(
    private readonly hosting: Hosting,
    private readonly accounts: AccountCache,
  ) {}

  /**
   * Creates the Account if it does not exist. It inherits the admission, suspension and quotas of a deleted Account
   * with that DID.
   */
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

  /** Applies the merge patch that `patchFor` returns. After a conflict, `patchFor` is called again. */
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
    return this.mutex.run(did, () => retryOnConflict(`account ${did}`, attempt));
  }
}
