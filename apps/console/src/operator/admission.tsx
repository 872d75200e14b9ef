import { useState, type ReactNode } from 'react';
import { useQuestion } from '../parts/dialog';
import { blame } from '../parts/faults';
import { Choice, Field, Form } from '../parts/form';
import { Card } from '../parts/layout';
import { call } from '../session/session';

export const REMOVAL =
  "It can't sign in or use its tokens and kubeconfigs, and it loses your endorsement, so your bidders may refuse it new nodes. Nothing is deleted: its clusters keep running, also for those they are shared with, until you suspend it.";

const DECISIONS = ['Admit', 'Remove'] as const;

/** Admits or removes an account by its handle, also one that has never signed in. */
export function Admission({ onChange }: { onChange: () => void }): ReactNode {
  const [question, ask] = useQuestion();
  const [decision, setDecision] = useState<string>(DECISIONS[0]);

  async function decide({ account: typed = '' }: Record<string, string>): Promise<string | undefined> {
    const [who, admitted] = [typed.replace(/^@/, ''), decision === 'Admit'];
    if (!admitted && !(await ask({ title: `Remove ${who}?`, text: REMOVAL, verb: 'Remove' })))
      return undefined;
    const { state } = await call((client) => client.updateAccount(who, { admitted })).catch(blame('account'));
    onChange();
    if (!admitted) return `${who} is removed.`;
    return state === 'suspended'
      ? `${who} is admitted, but is still suspended.`
      : `${who} is admitted, and can sign in.`;
  }

  return (
    <Card title="Admit or remove an account">
      <p className="muted">
        Your decision takes effect at once, and overrides the installation's settings and any vouch.
      </p>
      <Form action={decision} onSubmit={decide}>
        <Field name="account" label="Handle" placeholder="bob.example.com" required />
        <Choice
          name="decision"
          label="Decision"
          among={DECISIONS}
          value={decision}
          onChange={({ target }) => setDecision(target.value)}
        />
      </Form>
      {question}
    </Card>
  );
}
