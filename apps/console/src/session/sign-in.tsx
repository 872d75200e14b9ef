import { useState, type ReactNode } from 'react';
import type { LoginReply } from '@ebbtide/sdk/browser';
import { Field, Form } from '../parts/form';
import { Notice } from '../parts/notice';
import { useStore } from '../store';
import { rememberLogin } from './arrival';
import { gateway, session, setToken } from './session';

export function SignIn(): ReactNode {
  const [notice, me] = [useStore(session, (now) => now.notice), useStore(session, (now) => now.me)];
  const [byPassword, setByPassword] = useState(false);
  const [pending, setPending] = useState<LoginReply>();

  async function submit({
    account = '',
    appPassword = '',
    address = '',
  }: Record<string, string>): Promise<void> {
    const who = account.replace(/^@/, '');
    if (pending) {
      const query = URL.parse(address)?.search || address;
      return setToken((await gateway().finishLogin({ ticket: pending.ticket, query })).token);
    }
    if (byPassword) return setToken((await gateway().signIn({ account: who, appPassword })).token);
    // If this form is a dialog over a page, sign in through another tab, so that the page's input is not lost.
    let login = await gateway().beginLogin({ account: who, console: !me });
    // The ticket is kept in this origin's sessionStorage, so a redirect to another origin could not use it.
    if (login.returnsTo && login.returnsTo !== location.origin)
      login = await gateway().beginLogin({ account: who });
    if (!/^https?:/.test(login.url)) throw new Error('Your PDS gave no address to sign in at.');
    if (!login.returnsTo) return setPending(login);
    rememberLogin(login.ticket);
    location.assign(login.url);
  }

  return (
    <>
      {notice && <Notice tone="warn">{notice}</Notice>}
      <Form action={pending ? 'Finish' : 'Sign in'} onSubmit={submit} stacked>
        <Field
          name="account"
          label="Handle"
          placeholder="alice.example.com"
          defaultValue={me?.handle ?? me?.account}
          autoComplete="username"
          required
        />
        {byPassword && (
          <Field
            name="appPassword"
            label="App password"
            type="password"
            autoComplete="current-password"
            required
          />
        )}
        {pending && (
          <>
            <p>
              <a href={pending.url} target="_blank" rel="noreferrer">
                Sign in at your PDS
              </a>
              , in a new tab. Then paste the address at which that tab ends, even if its page does not load.
            </p>
            <Field name="address" label="Address" required />
          </>
        )}
      </Form>
      <button
        type="button"
        className="plain"
        onClick={() => (setByPassword(!byPassword), setPending(undefined))}
      >
        {byPassword ? 'Sign in at my PDS instead' : 'Use an app password instead'}
      </button>
    </>
  );
}
