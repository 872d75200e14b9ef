import type * as oauth from './oauth';

export * from './client-metadata';
export * from './keys';
export * from './scopes';
export * from './stored';
export type { OAuthContext, PendingLogin } from './oauth';

/** Imports the OAuth library on first use, because it is large and an installation may never need it. */
export function loadOAuth(): Promise<typeof oauth> {
  return import('./oauth');
}
export { expiresAtOf, expiryOf, expiryWarning, warnsFrom } from './expiry';
