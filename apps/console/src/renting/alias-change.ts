import type { AccountReport, AssociationReport } from '@ebbtide/sdk/browser';

export const ASSOCIATION_PATH = '/associate';
const KEY = 'ebbtide.association.1';
/** The aliases are written back as a whole, so a list that may be out of date is not used. */
const VALID_MS = 900_000;

/** What the association page needs. It can't ask the gateway, so the console leaves this in the tab's storage. */
export interface AliasChange {
  did: string;
  /** The handle, or else the DID. */
  name: string;
  /** An origin. */
  pds: string;
  alias: string;
  aliases: string[];
  /** The route to return to. */
  hash: string;
  until: number;
}

/** Leaves the console for the association page. It throws if that page can't change this account's DID document. */
export function beginAliasChange(me: AccountReport, { alias = '', identity }: AssociationReport): void {
  if (!me.account.startsWith('did:plc:') || !identity)
    throw new Error(`Add \`${alias}\` to \`alsoKnownAs\` in your DID document, and then check again.`);
  const { origin: pds, protocol, hostname } = new URL(identity.pds);
  if (protocol !== 'https:' && !['localhost', '127.0.0.1'].includes(hostname))
    throw new Error(`Your PDS, ${pds}, has no TLS, so the console will not send your password to it.`);
  const change: AliasChange = {
    did: me.account,
    name: me.handle ?? me.account,
    pds,
    alias,
    aliases: identity.aliases,
    hash: location.hash,
    until: Date.now() + VALID_MS,
  };
  sessionStorage.setItem(KEY, JSON.stringify(change));
  location.assign(`${ASSOCIATION_PATH}?${new URLSearchParams({ pds }).toString()}`);
}

/** The PDS never comes from the page's address, which anybody could have sent to the user. */
export function pendingAliasChange(): AliasChange | undefined {
  const change = JSON.parse(sessionStorage.getItem(KEY) ?? 'null') as AliasChange | null;
  const isForThisPage = change?.pds === new URLSearchParams(location.search).get('pds');
  return change && isForThisPage && Date.now() < change.until ? change : undefined;
}

export function endAliasChange(hash = ''): void {
  sessionStorage.removeItem(KEY);
  location.replace(`/${hash}`);
}
