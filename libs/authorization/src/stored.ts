import type { NodeSavedSession } from '@atproto/oauth-client-node';
import { StoredSecret } from '@ebbtide/hosting';
import { homeNamespace, type AuthorizationState } from '@ebbtide/sdk';
import type { ClientMetadata } from './client-metadata';

export const ACCOUNT_SECRET = 'atproto';

export interface OAuthAuthorization {
  method: 'oauth';
  client: ClientMetadata;
  session: NodeSavedSession;
}

export type Authorization = OAuthAuthorization | { method: 'app-password'; password: string };

/** An empty field is as good as an absent one. */
export interface SignIn {
  attestationKey: string;
  /** Random, and new at each sign-in. A write that belongs to an older one is dropped. */
  id: string;
  /** An `Authorization`, sealed under the account's DID. Empty once it has been withdrawn. */
  sealed: string;
  /** When its OAuth tokens were issued. Empty for an app password. */
  refreshedAt: string;
  /** Why the PDS no longer takes it. */
  lapsed: string;
  /** `true` from when its owner takes it back. It is used until every node is released. */
  withdrawn: string;
}

/** What lets us write market records in an account's name. */
export function accountSecret(account: string): StoredSecret<SignIn> {
  return new StoredSecret(homeNamespace(account), ACCOUNT_SECRET, 'account');
}

export function stateOf(signIn: SignIn | undefined): AuthorizationState {
  if (!signIn?.sealed) return 'None';
  if (signIn.lapsed) return 'Lapsed';
  return signIn.withdrawn ? 'Withdrawing' : 'Valid';
}
