import type * as oauth from './oauth';

export * from './client-metadata';
export * from './keys';
export * from './scopes';
export * from './stored';
export type { OAuthContext, PendingLogin } from './oauth';

/** The OAuth library is large, and an installation may never need it. */
export function loadOAuth(): Promise<typeof oauth> {
  return import('./oauth');
}
