import { unescape } from 'node:querystring';

export interface Target {
  /** In lower case, with no port. */
  host: string;
  /** The Host header as it was sent. */
  authority: string;
  /** The path in the form in which it is matched. The pod gets it as it was sent. */
  path: string;
}

const AUTHORITY = /^([-\w.]{1,254}|\[[\d.:a-f]{2,45}\])(:\d{0,5})?$/i;
/** Also as some servers read one: after a backslash, or before a path parameter. */
const DOT_SEGMENT = /[/\\]\.\.?([/\\;]|$)/;

/** Returns why the request is malformed, if it is. */
export function targetOf(authority: string | undefined, url = ''): Target | string {
  const host = AUTHORITY.exec(authority ?? '')?.[1];
  if (!authority || !host) return 'The request has no valid Host header.';
  if (!/^\/[!"$-\xff]*$/.test(url))
    return 'The target of the request must be a path that starts with a slash.';
  const path = canonicalPath(url.split('?', 1)[0] ?? '');
  // Servers resolve these differently, so /open/../closed could match one rule here and mean another to the pod.
  if (DOT_SEGMENT.test(path)) return 'The path must not contain the segments "." or "..".';
  return { host: host.toLowerCase().replace(/\.$/, ''), authority, path };
}

/** Decodes a path and merges its slashes, as most servers do, so that another spelling can't avoid a rule. */
export function canonicalPath(path: string): string {
  return (path.includes('%') ? unescape(path) : path).replace(/\/{2,}/g, '/');
}

/** Kubernetes' `Prefix` match: element by element, ignoring a trailing slash in the prefix. */
export function hasPrefix(path: string, prefix: string): boolean {
  const stem = prefix.endsWith('/') ? prefix.slice(0, -1) : prefix;
  return path.startsWith(stem) && (path.length === stem.length || path[stem.length] === '/');
}
