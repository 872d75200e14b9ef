import type { ReactNode } from 'react';
import type { AccountReport } from '@ebbtide/sdk/browser';
import { Notice } from '../parts/notice';
import { useTitle } from '../route';
import { AccountFigures } from './account-figures';

const WORDS: Record<AccountReport['state'], [title: string, text: string]> = {
  suspended: [
    'Your account is suspended',
    'The operator has suspended it, which releases your nodes and switches your clusters off. Their data stays. This page comes back when the operator resumes the account.',
  ],
  deleting: ['Your account is being deleted', 'Its nodes are released, and then all of its data is erased.'],
  active: [
    'Your account is not admitted',
    'The operator no longer admits it to this installation. Your clusters keep running. This page comes back when the operator admits the account again.',
  ],
};

/** Replaces every page while the gateway tells the account nothing but its own report. */
export function BarredPage({ me }: { me: AccountReport }): ReactNode {
  const [title, text] = WORDS[me.state];
  useTitle(title);
  return (
    <>
      <h1>{title}</h1>
      <Notice tone="bad">{text}</Notice>
      <div className="card">
        <AccountFigures me={me} />
      </div>
    </>
  );
}
