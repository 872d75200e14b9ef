import { ACCOUNT_SECRET, stateOf, type SignIn } from '@ebbtide/authorization';
import { Secrets, type Informer } from '@ebbtide/controller-kit';
import { fieldsOf, Hosting } from '@ebbtide/hosting';
import { homeNamespace, isDeleting, LABELS, type Cluster } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import type { Secret } from 'kubernetes-types/core/v1';

export function signInAgain(account: string, why: string): string {
  return `Account ${account} must sign in again, with \`ebb login\`: ${why}. Until then its nodes stay, and none is rented or released.`;
}

/** Caches the Secrets that hold accounts' sign-ins. Each account's namespace has one. */
@Injectable()
export class SignInSecrets {
  readonly secrets: Informer<Secret>;

  constructor(hosting: Hosting) {
    // Selecting by name lets RBAC grant access to these Secrets and no others.
    this.secrets = hosting.watch(Secrets, {
      fieldSelector: `metadata.name=${ACCOUNT_SECRET}`,
      labelSelector: `${LABELS.purpose}=account`,
    });
  }

  secretIn(namespace: string): Secret | undefined {
    return this.secrets.get(`${namespace}/${ACCOUNT_SECRET}`);
  }

  of(account: string): SignIn | undefined {
    const secret = this.secretIn(homeNamespace(account));
    return secret && fieldsOf<SignIn>(secret);
  }

  /** Why the owner's sign-in does not allow renting nodes for this cluster. Undefined if it does. */
  obstacle({ metadata, spec: { account } }: Cluster): { reason: string; message: string } | undefined {
    const namespace = homeNamespace(account);
    if (metadata.namespace !== namespace)
      return {
        reason: 'NoHome',
        message: `The cluster is not in ${namespace}, the namespace of account ${account}, so it rents nothing.`,
      };
    const secret = this.secretIn(namespace);
    const signIn = secret && !isDeleting(secret) ? fieldsOf<SignIn>(secret) : undefined;
    if (stateOf(signIn) === 'Valid') return undefined;
    if (signIn?.sealed && signIn.lapsed)
      return { reason: 'SignInAgain', message: signInAgain(account, signIn.lapsed) };
    if (signIn?.withdrawn)
      return {
        reason: 'Withdrawn',
        message: `Account ${account} has withdrawn its authorisation. To rent nodes, sign in again with \`ebb login\`.`,
      };
    return {
      reason: 'NoAccount',
      message: `Account ${account} has not signed in, so nothing can be rented in its name.`,
    };
  }
}
