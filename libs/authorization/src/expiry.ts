import { stateOf, type Authorization, type SignIn } from './stored';

const DAY_MS = 86_400_000;
/** A PDS does not say when a session ends, and no refresh extends it. These are the limits of the reference PDS. */
const SESSION_MS = { public: 14 * DAY_MS, confidential: 730 * DAY_MS };
/** Long enough to include working days, whichever day the authorisation ends on. */
const WARNING_MS = 5 * DAY_MS;

/** The `expiresAt` of an authorisation that is given now. An app password lasts until it is revoked. */
export function expiryOf(authorization: Authorization, now: number): string {
  if (authorization.method !== 'oauth') return '';
  const kind = authorization.client.token_endpoint_auth_method === 'none' ? 'public' : 'confidential';
  return new Date(now + SESSION_MS[kind]).toISOString();
}

/** When a valid authorisation ends, if that is known. */
export function expiresAtOf(signIn: SignIn | undefined): string | undefined {
  return (stateOf(signIn) === 'Valid' && signIn?.expiresAt) || undefined;
}

/** From when the tenant and the operator are warned. */
export function warnsFrom(expiresAt: string | undefined): number {
  return expiresAt ? Date.parse(expiresAt) - WARNING_MS : Infinity;
}

export function expiryWarning(expiresAt: string | undefined, now: number): string | undefined {
  if (now < warnsFrom(expiresAt)) return undefined;
  return `The authorisation to rent nodes ends at ${expiresAt?.replace(/\.\d+Z$/, 'Z') ?? ''}. After that no node is rented or replaced. The account's owner renews it with \`ebb login\`.`;
}
