import { EbbtideError, FetchClient, messageOf, type AccountReport } from '@ebbtide/sdk/browser';
import { Store } from '../store';

const KEY = 'ebbtide.token.1';

interface Session {
  token: string | undefined;
  /** Kept when the token is refused, so that the page and the user's input survive a new sign-in. */
  me: AccountReport | undefined;
  /** Why a sign-in is needed, or has failed. */
  notice: string | undefined;
}

// The token is not a cookie, so another site can't make the browser send a request with it.
export const session = new Store<Session>({
  token: localStorage.getItem(KEY) ?? undefined,
  me: undefined,
  notice: undefined,
});

addEventListener('storage', ({ key, newValue }) => {
  if (key === null) location.reload();
  else if (key === KEY) session.update({ token: newValue ?? undefined });
});

export function gateway(token = session.value.token): FetchClient {
  return new FetchClient(location.origin, token);
}

export function setToken(token: string | undefined, notice?: string): void {
  if (token) localStorage.setItem(KEY, token);
  else localStorage.removeItem(KEY);
  session.update({ token, notice });
}

/** Every call as the account goes through here, so that any refusal of the token asks for a sign-in. */
export async function call<T>(work: (client: FetchClient) => Promise<T>): Promise<T> {
  const { token } = session.value;
  try {
    return await work(gateway(token));
  } catch (error) {
    if (!isRefusal(error)) throw error;
    if (token === session.value.token) setToken(undefined, 'Your sign-in has ended. Sign in again to go on.');
    throw new EbbtideError('unauthorized', 'Your sign-in had ended, so this was not done. Try again.');
  }
}

/** Signs out and reloads every tab, so that none keeps the account's data. */
export async function signOut(): Promise<void> {
  try {
    await gateway().signOut();
  } catch (error) {
    const question = `The gateway could not end the sign-in, so it stays valid until you revoke it. ${messageOf(error)} Forget it here?`;
    if (!isRefusal(error) && !confirm(question)) return;
  }
  localStorage.clear();
  location.reload();
}

function isRefusal(error: unknown): boolean {
  return error instanceof EbbtideError && error.code === 'unauthorized';
}
