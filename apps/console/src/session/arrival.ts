import { EbbtideError, messageOf } from '@ebbtide/sdk/browser';
import { gateway, isRefusal, session, signInWith } from './session';

const PENDING = 'ebbtide.login.1';
/** A link's token is kept until the gateway has taken or refused it, so that it survives an outage and a reload. */
const LINK = 'ebbtide.link.1';

/** Keeps the login's ticket and the current route while the browser is at the PDS. */
export function rememberLogin(ticket: string): void {
  sessionStorage.setItem(PENDING, JSON.stringify({ ticket, hash: location.hash }));
}

async function finishLogin(query: string): Promise<void> {
  const pending = JSON.parse(sessionStorage.getItem(PENDING) ?? '{}') as { ticket?: string; hash?: string };
  sessionStorage.removeItem(PENDING);
  history.replaceState(null, '', `/${pending.hash ?? ''}`);
  try {
    await signInWith((await gateway().finishLogin({ ticket: pending.ticket ?? 'none', query })).token);
  } catch (error) {
    session.update({ notice: messageOf(error) });
  }
}

async function redeem(link: string): Promise<void> {
  const { account, handle = account } = await gateway(link).getAccount();
  const present = session.value.token
    ? await gateway()
        .getAccount()
        .catch((error: unknown) => (isRefusal(error) ? undefined : Promise.reject(error)))
    : session.value.me;
  // Ask first: an attacker could send a link to their own account, and so receive the secrets that the user then enters.
  if (present && present.account !== account && !confirm(`Sign out, and go on as ${handle}?`)) return;
  await signInWith((await gateway(link).renewSession()).token);
}

/** Signs in with the link that is kept, if there is one. */
export async function followLink(): Promise<void> {
  const link = sessionStorage.getItem(LINK);
  if (!link) return;
  const linkFailure = await redeem(link).then(
    () => undefined,
    (error: unknown) =>
      isRefusal(error)
        ? { text: 'That link was used already, or is too old. `ebb console` prints another.', isKept: false }
        : { text: messageOf(error), isKept: !(error instanceof EbbtideError && error.code === 'forbidden') },
  );
  if (!linkFailure?.isKept) sessionStorage.removeItem(LINK);
  session.update({ linkFailure });
}

export function dropLink(): void {
  sessionStorage.removeItem(LINK);
  session.update({ linkFailure: undefined });
}

/** Takes a link's token, or a PDS's answer, out of the address, and signs in with it. */
export async function signInFromUrl({ isLoad = false } = {}): Promise<void> {
  const { pathname, search, hash } = location;
  const link = /^#\/link\/([\w.-]+)/.exec(hash)?.[1];
  if (link) {
    sessionStorage.setItem(LINK, link);
    history.replaceState(null, '', '/#/');
    dispatchEvent(new HashChangeEvent('hashchange'));
  } else if (!isLoad) return;
  session.update({ isArriving: true });
  await (pathname === '/callback' ? finishLogin(search) : followLink());
  session.update({ isArriving: false });
}
