import { watch } from '@ebbtide/controller-kit';
import { Hosting, AccountCache } from '@ebbtide/hosting';
import { Associations, Endorsements } from '@ebbtide/market';
import { Accounts, isDeleting, type Account } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { NodeMarketSettings } from '../settings';
import { Requesters } from './requesters';

/**
 * Maintains the endorsement and association records, in the operator's atproto repository, that make an account the
 * operator's agent on the market. An account gets them if it asked for them and is neither suspended nor removed.
 */
@Injectable()
export class EndorsementReconciler {
  /** The DIDs whose records this process has already written. */
  private readonly written = new Set<string>();

  constructor(
    private readonly settings: NodeMarketSettings,
    private readonly hosting: Hosting,
    private readonly accounts: AccountCache,
    private readonly requesters: Requesters,
  ) {
    hosting.controller({
      name: 'endorsements',
      for: watch(accounts.informer, ({ spec, status }) =>
        spec.associated || status.associated ? { key: spec.did, cluster: undefined } : undefined,
      ),
      reconcile: (did) => this.reconcile(did),
    });
  }

  /** `status.associated` is set before the first record is written, and cleared only after the last one is deleted. */
  private async reconcile(did: string): Promise<undefined> {
    const account = this.accounts.get(did);
    const { operator } = this.settings;
    if (!account) return;
    const { associated, suspended, admitted } = account.spec;
    const isWanted = operator && associated && !suspended && admitted !== false && !isDeleting(account);
    if (isWanted ? this.written.has(did) : !account.status.associated) return;
    this.written.delete(did);
    const principal = operator ? await this.requesters.of(operator) : undefined;
    if (isWanted && !account.status.associated) await this.report(account, true);
    for (const collection of [Endorsements, Associations])
      await (isWanted
        ? principal?.create(collection, did, { agent: did })
        : principal?.delete(collection, did));
    if (isWanted) this.written.add(did);
    else await this.report(account, null);
  }

  private async report({ metadata }: Account, associated: true | null): Promise<void> {
    const patch = { metadata: { resourceVersion: metadata.resourceVersion }, status: { associated } };
    this.accounts.informer.observe(await this.hosting.api.patch(Accounts, metadata, patch, 'status'));
  }
}
