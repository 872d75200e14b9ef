import { useState, type ReactNode } from 'react';
import type { AccountReport, BidderReport } from '@ebbtide/sdk/browser';
import { clock } from '../format';
import { Form } from '../parts/form';
import { Card, Table } from '../parts/layout';
import { Message, Notice } from '../parts/notice';
import { useQuery, type Query } from '../query';
import { useRefreshes } from '../refreshes';
import { SignInPrompt } from '../session/notices';
import { call } from '../session/session';
import { beginAliasChange } from './alias-change';
import { outlookOf, type Outlook } from './outlook';

const BIDDERS_SHOWN = 20;
/** Each look reads the offering of every bidder. */
const BETWEEN_LOOKS_MS = { served: 300_000, unserved: 15_000 };

export type OutlookQuery = Query<Outlook & { bidders: BidderReport[] }>;

/** Finds out whether any bidder serves the account. It looks again often while none does, since `ebb` may mend that. */
export function useOutlook(): OutlookQuery {
  const [isUnserved, setUnserved] = useState(false);
  return useQuery(
    async (client) => {
      const association = await client.getAssociation();
      const bidders = await client.listBidders();
      const outlook = outlookOf(bidders, association);
      setUnserved(outlook.state === 'unserved');
      return { ...outlook, bidders };
    },
    useRefreshes(BETWEEN_LOOKS_MS[isUnserved ? 'unserved' : 'served']),
    ({ missing }) => missing !== 'needs-endorsement',
  );
}

export function AuthorizationWarning({ me }: { me: AccountReport }): ReactNode {
  const { authorization, authorizationWarning, authorizationExpiresAt: end } = me;
  if (authorization === 'Withdrawing')
    return (
      <Notice tone="warn">
        Your nodes are being released, because you withdrew the authorisation to rent them.
      </Notice>
    );
  if (authorization !== 'Valid')
    return <SignInPrompt>No node can be rented in your name until you sign in again.</SignInPrompt>;
  if (!authorizationWarning || !end) return null;
  return (
    <SignInPrompt>{`Your authorisation to rent nodes ends on ${clock(Date.parse(end), true)}. After that no node is rented or replaced. Signing in again renews it.`}</SignInPrompt>
  );
}

/** What the account must do before its pods get nodes. It shows nothing if a bidder serves it, or may. */
export function Unserved({ me, outlook }: { me: AccountReport; outlook: OutlookQuery }): ReactNode {
  if (outlook.value?.state !== 'unserved') return null;
  const { text, missing, bidders } = outlook.value;

  async function associate(): Promise<void> {
    const association = await call((client) => client.associate());
    if (association.state === 'needs-alias') beginAliasChange(me, association);
    else outlook.again();
  }

  return (
    <Card title="Before your pods can run">
      <Notice tone="warn">{text}</Notice>
      {missing && (
        <p>
          {missing === 'needs-alias'
            ? 'The association is public, and is made once. It takes your main password, and a code that your PDS mails to you.'
            : 'Your DID document names the operator, whose endorsement is still missing. If it does not come within a minute of your request, the operator must sign in again.'}
        </p>
      )}
      <div className="actions">
        {missing && (
          <Form
            action={missing === 'needs-alias' ? 'Associate my account' : 'Ask for the endorsement'}
            onSubmit={associate}
          />
        )}
        <button type="button" onClick={outlook.again}>
          Check again
        </button>
      </div>
      {bidders.length > 0 && (
        <details>
          <summary>
            {bidders.length > BIDDERS_SHOWN
              ? `The first ${BIDDERS_SHOWN} of ${bidders.length} bidders`
              : 'The bidders'}
          </summary>
          <Table
            rows={bidders.slice(0, BIDDERS_SHOWN)}
            keyOf={({ did }) => did}
            empty=""
            columns={{ Bidder: ({ did }) => did, State: ({ state }) => state, Why: ({ reason }) => reason }}
          />
        </details>
      )}
    </Card>
  );
}

/** One line on the bidders, for the cases that `Unserved` leaves out. */
export function Served({ outlook: { value, error } }: { outlook: OutlookQuery }): ReactNode {
  if (error)
    return <Notice tone="warn">{`It is not known whether a bidder will serve you. ${error}`}</Notice>;
  if (value?.state === 'unserved') return null;
  return (
    <p className="muted">
      <Message>{value?.text ?? 'Looking for bidders…'}</Message>
    </p>
  );
}
