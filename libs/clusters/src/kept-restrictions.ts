// An account can't erase its suspension and its quotas by deleting itself. Between the end of its Account and the
// making of the next, they are kept in an Account of another name, which has the same DID and so has the same effect.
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

/** Replaces what an earlier try kept, since the operator may have changed them meanwhile. */
export async function keepRestrictions(api: KubeClient, { metadata, spec }: Account): Promise<void> {
  const { did, suspended, quotas = {} } = spec;
  const ref = restrictionsRef(metadata);
  if (!suspended && Object.keys(quotas).length === 0) await api.delete(Accounts, ref);
  else await api.apply(Accounts, { metadata: ref, spec: { did, suspended, quotas } }, 'gateway');
}
