import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';

/** Headers that apply to one connection only, and HTTP/2's pseudo-headers. */
const HOP_BY_HOP =
  /^(:.*|connection|keep-alive|proxy-connection|te|transfer-encoding|upgrade|http2-settings|expect)$/;
/** A client could claim any address with these. Many servers read an underscore in a name as a hyphen. */
const SET_BY_US = /^(host|content-length|trailer|forwarded|proxy|x[-_]real[-_]ip|x[-_]forwarded([-_].*)?)$/;

export interface Origin {
  client: string;
  authority: string;
  isTls: boolean;
}

/** The headers to send to a pod, except for the Host header and those that frame the body. */
export function requestHeaders(
  given: IncomingHttpHeaders,
  { client, authority, isTls }: Origin,
): OutgoingHttpHeaders {
  const headers = endToEnd(given, SET_BY_US);
  headers['x-forwarded-for'] = headers['x-real-ip'] = client;
  headers['x-forwarded-host'] = authority;
  headers['x-forwarded-proto'] = isTls ? 'https' : 'http';
  headers['x-forwarded-port'] = /:(\d+)$/.exec(authority)?.[1] ?? (isTls ? '443' : '80');
  return headers;
}

export function responseHeaders(given: IncomingHttpHeaders): OutgoingHttpHeaders {
  // Node refuses a Trailer header in a response that it does not send in chunks.
  const headers = endToEnd(given, /^trailer$/);
  headers['server'] ??= 'ebbtide';
  return headers;
}

export function endToEnd(given: NodeJS.Dict<string | string[]>, alsoDropped?: RegExp): OutgoingHttpHeaders {
  const { connection } = given;
  const named =
    typeof connection === 'string' && connection !== 'keep-alive'
      ? connection.toLowerCase().split(/\s*,\s*/)
      : [];
  const headers: OutgoingHttpHeaders = {};
  for (const name in given)
    if (!HOP_BY_HOP.test(name) && !alsoDropped?.test(name) && !named.includes(name))
      headers[name] = given[name];
  return headers;
}
