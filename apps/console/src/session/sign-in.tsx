import { useState, type ReactNode } from 'react';
import type { LoginReply, SignInReply } from '@ebbtide/sdk/browser';
import { blame, FieldError } from '../parts/faults';
import { Field, Form } from '../parts/form';
import { Notice } from '../parts/notice';
import { useStore } from '../store';
import { rememberLogin } from './arrival';
import { gateway, session, signInWith } from './session';

/** The form of every app password that the reference PDS makes. */
const APP_PASSWORD = /^[a-z0-9]{4}(-[a-z0-9]{4}){3}$/i;

const blameAccount = blame('account', 'forbidden');

export function SignIn({ onDone }: { onDone?: () => void }): ReactNode {
  const [notice, me] = [useStore(session, (now) => now.notice), useStore(session, (now) => now.me)];
  const [byPassword, setByPassword] = useState(false);
  const [pending, setPending] = useState<LoginReply>();

  async function finish({ token }: SignInReply): Promise<void> {
    await signInWith(token);
    onDone?.();
  }

  async function submit({
    account = '',
    appPassword = '',
    address = '',
  }: Record<string, string>): Promise<void> {
    const who = account.replace(/^@/, '');
    if (pending) {
      const query = URL.parse(address)?.search || address;
      return finish(
        await gateway()
          .finishLogin({ ticket: pending.ticket, query })
          .catch(blame('address', 'unauthorized')),
      );
    }
    // The gateway would refuse a main password, but only after it had seen it.
    if (byPassword && !APP_PASSWORD.test(appPassword))
      throw new FieldError(
        'appPassword',
        'That was not sent, since it may be your main password. An app password looks like abcd-efgh-ijkl-mnop. For one of another form, use `ebb login --app-password` and `ebb console`.',
      );
    if (byPassword)
      return finish(
        await gateway()
          .signIn({ account: who, appPassword })
          .catch(blameAccount)
          .catch(blame('appPassword', 'unauthorized')),
      );
    // If the sign-in ended under a page, sign in through another tab, so that the page's input is not lost.
    let login = await gateway()
      .beginLogin({ account: who, console: !me || Boolean(session.value.token) })
      .catch(blameAccount);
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
          onChange={() => setPending(undefined)}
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
            <Field name="address" sentAs="query" label="Address" required />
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
