import { useEffect, useRef, useState, type ReactNode } from 'react';
import { PdsRefusal, PdsSession } from '@ebbtide/sdk/browser';
import { FieldError } from '../parts/faults';
import { Field, Form } from '../parts/form';
import { Notice } from '../parts/notice';
import { useTitle } from '../route';
import { endAliasChange, pendingAliasChange, type AliasChange } from './alias-change';

const OUTDATED = 'This page is out of date. Go back to the console, and start the association there.';

/** A page of its own, whose content security policy lets it connect to the account's PDS and not to the gateway. */
export function AssociationPage(): ReactNode {
  useTitle('Associate your account');
  const [change] = useState(pendingAliasChange);
  const [pds, setPds] = useState<PdsSession>();
  useEffect(() => {
    const close = (): void => void pds?.close();
    addEventListener('pagehide', close);
    return () => removeEventListener('pagehide', close);
  }, [pds]);
  return (
    <main className="sign-in">
      <h1>Associate your account</h1>
      <div className="card">
        {!change ? (
          <Notice tone="warn">{OUTDATED}</Notice>
        ) : pds ? (
          <CodeStep change={change} pds={pds} />
        ) : (
          <PasswordStep change={change} onMailed={setPds} />
        )}
        <button type="button" className="plain" onClick={() => endAliasChange(change?.hash)}>
          Back to the console
        </button>
      </div>
    </main>
  );
}

function PasswordStep({
  change,
  onMailed,
}: {
  change: AliasChange;
  onMailed: (pds: PdsSession) => void;
}): ReactNode {
  const [needsFactor, setNeedsFactor] = useState(false);
  // A form trims its values, and a password may begin or end with a space.
  const input = useRef<HTMLInputElement>(null);
  const { host } = new URL(change.pds);

  async function submit({ authFactorToken }: Record<string, string>): Promise<void> {
    const signIn = { identifier: change.did, password: input.current?.value ?? '', authFactorToken };
    const pds = await PdsSession.open(change.pds, signIn).catch((error: unknown) => {
      const name = error instanceof PdsRefusal && error.error;
      if (name === 'AuthenticationRequired') throw new FieldError('password', 'That password is wrong.');
      if (name !== 'AuthFactorTokenRequired') return blameCode('authFactorToken')(error);
      setNeedsFactor(true);
      throw new FieldError('authFactorToken', 'Your PDS has mailed you a sign-in code. Enter that too.');
    });
    await pds.requestCode().catch(async (error: unknown) => {
      await pds.close();
      const isAppPassword = error instanceof PdsRefusal && error.error === 'InvalidToken';
      throw isAppPassword ? new FieldError('password', 'An app password may not do this.') : error;
    });
    onMailed(pds);
  }

  return (
    <>
      <p>
        This adds a public link to the operator to the DID document of <strong>{change.name}</strong>. It
        gives the operator no control over your account.
      </p>
      <small>
        <code>{change.alias}</code>
      </small>
      <p>
        For that, your PDS needs your main password and a code that it mails to you. This page sends both only
        to <strong>{host}</strong>. Go on only if that is your PDS.
      </p>
      <Form action="Mail me the code" onSubmit={submit} stacked>
        <Field ref={input} name="password" label="Main password" type="password" maxLength={512} required />
        {needsFactor && <Field name="authFactorToken" label="Sign-in code" maxLength={64} required />}
      </Form>
      <small>
        The operator serves this page. To keep your password out of it, run <code>ebb account associate</code>{' '}
        instead.
      </small>
    </>
  );
}

function CodeStep({ change, pds }: { change: AliasChange; pds: PdsSession }): ReactNode {
  async function submit({ code = '' }: Record<string, string>): Promise<void> {
    if (!pendingAliasChange()) throw new Error(OUTDATED);
    await pds.setAliases(code, [...change.aliases, change.alias]).catch(blameCode('code'));
    await pds.close();
    endAliasChange(change.hash);
  }
  return (
    <>
      <p role="status">Your PDS has mailed a code to the address of {change.name}.</p>
      <Form action="Associate" onSubmit={submit} stacked>
        <Field name="code" label="Code" autoComplete="one-time-code" maxLength={64} autoFocus required />
      </Form>
    </>
  );
}

function blameCode(field: string): (error: unknown) => never {
  return (error) => {
    const isBadCode =
      error instanceof PdsRefusal && ['InvalidToken', 'ExpiredToken'].includes(error.error ?? '');
    throw isBadCode ? new FieldError(field, 'That code is wrong, or too old.') : error;
  };
}
