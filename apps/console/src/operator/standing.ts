import type { AccountReport } from '@ebbtide/sdk/browser';
import type { Tone } from '../parts/layout';

export const STANDINGS = [
  'not admitted',
  'suspended',
  'deleting',
  'must sign in',
  'not associated',
  'active',
] as const;

export interface Standing {
  name: (typeof STANDINGS)[number];
  tone: Tone;
  why?: string;
}

/** Everything that stands in an account's way, or else that it is active. */
export function standingsOf(account: AccountReport): Standing[] {
  const bars = [admission(account), suspension(account)].filter((each) => each !== undefined);
  if (bars.length > 0) return bars;
  const needs = [authorization(account), association(account)].filter((each) => each !== undefined);
  if (needs.length > 0) return needs;
  const why = account.association === 'unknown' ? 'Its association could not be read yet.' : undefined;
  return [{ name: 'active', tone: 'good', why }];
}

function admission({ admitted, admission: cause }: AccountReport): Standing | undefined {
  if (admitted !== false) return undefined;
  const why = cause === 'removed' ? 'You removed it.' : 'No setting or vouch admits it.';
  return { name: 'not admitted', tone: 'bad', why };
}

function suspension({ state }: AccountReport): Standing | undefined {
  return state === 'active' ? undefined : { name: state, tone: 'bad' };
}

function authorization(account: AccountReport): Standing | undefined {
  const why = {
    None: 'It has not authorised renting.',
    Lapsed: 'Its authorisation has lapsed.',
    Withdrawing: 'It is withdrawing its authorisation.',
    Valid: account.authorizationWarning && 'Its authorisation is about to end.',
  }[account.authorization];
  return why ? { name: 'must sign in', tone: 'busy', why } : undefined;
}

function association({ association: state }: AccountReport): Standing | undefined {
  if (state !== 'needs-alias' && state !== 'needs-endorsement') return undefined;
  const why = state === 'needs-alias' ? 'Its DID document does not name you.' : 'It lacks your endorsement.';
  return { name: 'not associated', tone: 'busy', why };
}
