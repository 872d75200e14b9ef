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

/** The fields of an account's sign-in Secret. An empty field means the same as an absent one. */
export interface SignIn {
  attestationKey: string;
  /** A random id, new at each sign-in. A write that belongs to an older sign-in is dropped. */
  id: string;
  /** An `Authorization`, encrypted with the account's DID as its label. Empty once it has been withdrawn. */
  sealed: string;
  /** When its OAuth tokens were issued. Empty for an app password. */
  refreshedAt: string;
  /** When the PDS is expected to end the OAuth session. Empty for an app password, or if that is not known. */
  expiresAt?: string;
  /** Why the PDS no longer accepts the credentials. */
  lapsed: string;
  /** `true` once the owner has withdrawn the authorisation. It is still used until every node is released. */
  withdrawn: string;
}

/** The Secret with the credentials for writing market records in an account's name. */
export function accountSecret(account: string): StoredSecret<SignIn> {
  return new StoredSecret(homeNamespace(account), ACCOUNT_SECRET, 'account');
}

export function stateOf(signIn: SignIn | undefined): AuthorizationState {
  if (!signIn?.sealed) return 'None';
  if (signIn.lapsed) return 'Lapsed';
  return signIn.withdrawn ? 'Withdrawing' : 'Valid';
}
