// The operator's decisions about an account (admission, suspension and quotas) outlast its deletion. Between the
// deletion of its Account and the creation of the next, they are saved in an Account with another name. That has the
// same DID, and so the same effect.
import type { KubeClient } from '@ebbtide/controller-kit';
import { Accounts, type Account } from '@ebbtide/sdk';

const SUFFIX = '.restrictions';

type Ref = Record<'namespace' | 'name', string>;

export function restrictionsRef({ namespace, name }: Ref): Ref {
  return { namespace, name: name + SUFFIX };
}

export function isKeptRestrictions({ metadata }: Account): boolean {
  return metadata.name.endsWith(SUFFIX);
}

/** Replaces what an earlier attempt saved, since the operator may have changed the restrictions in the meantime. */
export async function keepRestrictions(api: KubeClient, { metadata, spec }: Account): Promise<void> {
  const { did, admitted, suspended, quotas = {} } = spec;
  const ref = restrictionsRef(metadata);
  if (admitted === undefined && !suspended && Object.keys(quotas).length === 0)
    await api.delete(Accounts, ref);
  else await api.apply(Accounts, { metadata: ref, spec: { did, admitted, suspended, quotas } }, 'gateway');
}
