import { readFileSync } from 'node:fs';
import * as http from 'node:http';
import * as https from 'node:https';
import { json } from 'node:stream/consumers';
import { readIfPresent } from '@ebbtide/files';
import { workloadSubject } from '@ebbtide/market';
import { run } from '@ebbtide/processes';

const ACCEPT_FILE = '/root/secrets/publicdomainrelay.com/market/accept.json';
const OPENBAO = 'openbao-identity-oidc';

type ConfigField = 'issuer_uri' | 'to_issue' | 'subject' | 'token_path' | 'url_path' | 'url_route';

/** The part of the bidder's `accept.json` that says how to get a token. */
interface Accepted {
  accept: { uri: string };
  bid: { uri: string };
  vm: { value: { role: string } };
  bid_config: { value: Record<ConfigField, string> };
}

function read(path: string): string {
  return readFileSync(path, 'utf8').trim();
}

/** Where tokens are issued. Unless it is OpenBao, `issuer_uri` serves only keys, and may share its address with other sites. */
export function issuerUrls(): URL[] {
  const { issuer_uri, to_issue, url_path } = (JSON.parse(read(ACCEPT_FILE)) as Accepted).bid_config.value;
  const urls = [readIfPresent(url_path) ?? '', to_issue === OPENBAO ? issuer_uri : ''];
  return urls.flatMap((url) => URL.parse(url) ?? []);
}

/** Asks the bidder, in whichever of the market's two ways it offers, for a token that names this guest's contract. */
export async function workloadToken(aud: string): Promise<string> {
  const { accept, bid, vm, bid_config } = JSON.parse(read(ACCEPT_FILE)) as Accepted;
  const config = bid_config.value;
  if (config.to_issue === OPENBAO) return (await run('/usr/local/bin/guest-login.sh', ['token', aud])).trim();

  const author = (uri: string): string => uri.split('/')[2] ?? '';
  const sub = workloadSubject(config.subject, {
    bidder: author(bid.uri),
    requester: author(accept.uri),
    role: vm.value.role,
  });
  const url = new URL(read(config.url_path) + config.url_route);
  const headers = { authorization: `Bearer ${read(config.token_path)}`, 'content-type': 'application/json' };
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    (url.protocol === 'https:' ? https : http)
      .request(url, { method: 'POST', headers, signal: AbortSignal.timeout(15_000) }, resolve)
      .on('error', reject)
      .end(JSON.stringify({ aud, sub, ttl: 300 }));
  });
  const { token, message } = (await json(response)) as { token?: string; message?: string };
  if (!token)
    throw new Error(
      `The bidder gave no token: ${response.statusCode ?? 0} ${message ?? 'it gave no reason'}`,
    );
  return token;
}
