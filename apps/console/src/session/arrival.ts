import { messageOf } from '@ebbtide/sdk/browser';
import { gateway, session, setToken } from './session';

const PENDING = 'ebbtide.login.1';

/** Keeps the login's ticket and the current route while the browser is at the PDS. */
export function rememberLogin(ticket: string): void {
  sessionStorage.setItem(PENDING, JSON.stringify({ ticket, hash: location.hash }));
}

async function followLink(link: string): Promise<void> {
  const former = gateway();
  const present = session.value.token ? await former.getAccount().catch(() => undefined) : undefined;
  const { account, handle = account } = await gateway(link).getAccount();
  // Ask first: an attacker could send a link to their own account, and so receive the secrets that the user then enters.
  if (present && present.account !== account && !confirm(`Sign out, and go on as ${handle}?`)) return;
  setToken((await gateway(link).renewSession()).token);
  if (present) await former.signOut().catch(() => undefined);
}

/** Takes a link's token, or a PDS's answer, out of the address, and signs in with it. */
export async function signInFromUrl(): Promise<void> {
  const { pathname, search: query, hash } = location;
  const link = /^#\/link\/(.+)/.exec(hash)?.[1];
  if (link) {
    history.replaceState(null, '', '/#/');
    dispatchEvent(new HashChangeEvent('hashchange'));
    await followLink(link).catch(() =>
      session.update({ notice: 'That link was used already, or is too old. `ebb console` prints another.' }),
    );
  } else if (pathname === '/callback') {
    const pending = JSON.parse(sessionStorage.getItem(PENDING) ?? '{}') as { ticket?: string; hash?: string };
    sessionStorage.removeItem(PENDING);
    history.replaceState(null, '', `/${pending.hash ?? ''}`);
    await gateway()
      .finishLogin({ ticket: pending.ticket ?? 'none', query })
      .then(
        ({ token }) => setToken(token),
        (error: unknown) => session.update({ notice: messageOf(error) }),
      );
  }
}
