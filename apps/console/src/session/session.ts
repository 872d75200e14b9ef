import { EbbtideError, FetchClient, messageOf, type AccountReport } from '@ebbtide/sdk/browser';
import { Store } from '../store';

const KEY = 'ebbtide.token.1';

interface Session {
  token: string | undefined;
  /** Kept when the token is refused, so that the page and the user's input survive a new sign-in to the same account. */
  me: AccountReport | undefined;
  /** Why a sign-in is needed, or has failed. */
  notice: string | undefined;
  /** Why a sign-in link did not work, and whether it still may. */
  linkFailure: { text: string; isKept: boolean } | undefined;
  /** While a sign-in from the page's address is under way, the former sign-in is not followed. */
  isArriving: boolean;
}

// The token is not a cookie, so another site can't make the browser send a request with it.
export const session = new Store<Session>({
  token: localStorage.getItem(KEY) ?? undefined,
  me: undefined,
  notice: undefined,
  linkFailure: undefined,
  isArriving: false,
});

/** The one account that this load of the page serves. */
let owner = accountOf(session.value.token);

addEventListener('storage', ({ key, newValue, storageArea }) => {
  if (storageArea !== localStorage) return;
  if (key === null) restart();
  else if (key === KEY) adopt(newValue ?? undefined);
});
// The Back button can bring a page back from memory, which has missed every change of the sign-in.
addEventListener('pageshow', ({ persisted }) => persisted && location.reload());

function accountOf(token: string | undefined): string | undefined {
  try {
    const claims = (token?.split('.')[1] ?? '').replaceAll('-', '+').replaceAll('_', '/');
    return (JSON.parse(atob(claims)) as { sub?: string }).sub;
  } catch {
    return undefined;
  }
}

/** Loads the console anew, which drops all that was typed or fetched, wherever it is kept. */
function restart(): void {
  session.update({ token: undefined, me: undefined, isArriving: true });
  sessionStorage.clear();
  history.replaceState(null, '', '/');
  location.reload();
}

/** Without a token, the gateway has refused the last one, in this tab or in another. */
function adopt(token: string | undefined): void {
  owner ??= accountOf(token);
  if (token && accountOf(token) !== owner) restart();
  else
    session.update({ token, notice: token ? undefined : 'Your sign-in has ended. Sign in again to go on.' });
}

export function gateway(token = session.value.token): FetchClient {
  return new FetchClient(location.origin, token);
}

/** Goes on with a new sign-in, and ends the one that it replaces. */
export async function signInWith(token: string): Promise<void> {
  localStorage.setItem(KEY, token);
  if (session.value.token)
    await gateway()
      .signOut()
      .catch(() => undefined);
  session.update({ linkFailure: undefined });
  adopt(token);
}

/** Every call as the account goes through here, so that any refusal of the token asks for a sign-in. */
export async function call<T>(work: (client: FetchClient) => Promise<T>): Promise<T> {
  const { token } = session.value;
  try {
    return await work(gateway(token));
  } catch (error) {
    if (!isRefusal(error)) throw error;
    if (token === localStorage.getItem(KEY)) {
      localStorage.removeItem(KEY);
      adopt(undefined);
    }
    throw new EbbtideError('unauthorized', 'Your sign-in had ended, so this was not done. Try again.');
  }
}

const reads = { started: 0, shown: 0 };

/** Fetches the account's report into `session`, unless a later one has arrived first. */
export async function refreshAccount(client: FetchClient): Promise<void> {
  const read = ++reads.started;
  const me = await client.getAccount();
  if (read < reads.shown || !session.value.token) return;
  reads.shown = read;
  session.update({ me });
}

/** Signs out and reloads every tab, so that none keeps the account's data. */
export async function signOut(): Promise<void> {
  try {
    if (session.value.token) await gateway().signOut();
  } catch (error) {
    const question = `The gateway could not end the sign-in, so it stays valid until you revoke it. ${messageOf(error)} Forget it here?`;
    if (!isRefusal(error) && !confirm(question)) return;
  }
  // Clearing a storage that is already empty would not notify the other tabs.
  localStorage.setItem(`${KEY}.ended`, '');
  localStorage.clear();
  restart();
}

export function isRefusal(error: unknown): boolean {
  return error instanceof EbbtideError && error.code === 'unauthorized';
}
