const FIREHOSE_PATH = '/xrpc/com.atproto.sync.subscribeRepos';
const JETSTREAM_PATH = '/subscribe';

/** Completes "must be" in an error message. */
export const STREAM_URL_HINT =
  'a ws, wss, http or https URL with no query or password: that of a PDS or relay, or of a Jetstream ending in /subscribe';

export function isStreamUrl(text: string): boolean {
  const url = URL.parse(text);
  return (
    url !== null &&
    /^(ws|http)s?:\/\//i.test(text) &&
    text.length <= 1_024 &&
    url.href === url.origin + url.pathname
  );
}

/** A URL whose path ends in `/subscribe` is a Jetstream. Any other is a PDS or a relay, or its firehose. */
export function subscriptionUrl(base: string, collections: readonly string[], cursor?: number): URL {
  if (!isStreamUrl(base)) throw new Error(`its address must be ${STREAM_URL_HINT}`);
  const url = new URL(base.replace(/^http/i, 'ws'));
  const path = url.pathname.replace(/\/+$/, '');
  const isJetstream = path.endsWith(JETSTREAM_PATH);
  url.pathname = isJetstream || path.endsWith(FIREHOSE_PATH) ? path : path + FIREHOSE_PATH;
  if (isJetstream) for (const nsid of collections) url.searchParams.append('wantedCollections', nsid);
  if (cursor !== undefined) url.searchParams.set('cursor', String(cursor));
  return url;
}
