import { DID_PATTERN, homeNamespace, NAME_PATTERN } from '@ebbtide/sdk';

/** The clusters that a process may act on. With none, it only observes. */
export type Join = 'all' | 'none' | { namespace: string; name: string };

const ACCOUNT_NAMESPACE_PATTERN = /^ebb-[0-9a-f]{32}$/;

export function parseJoin(text: string): Join {
  if (text === '*') return 'all';
  if (text === '') return 'none';
  const [owner = '', name = '', ...rest] = text.split('/');
  const namespace = DID_PATTERN.test(owner) ? homeNamespace(owner) : owner;
  if (ACCOUNT_NAMESPACE_PATTERN.test(namespace) && NAME_PATTERN.test(name) && rest.length === 0)
    return { namespace, name };
  throw new Error(
    "must be *, one cluster's key as <account's namespace>/<name> or <did>/<name>, or empty to only observe",
  );
}
