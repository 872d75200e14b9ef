import { readFileSync } from 'node:fs';
import * as http from 'node:http';
import * as https from 'node:https';
import { json } from 'node:stream/consumers';
import { readIfPresent } from '@ebbtide/files';
import { workloadSubject } from '@ebbtide/market';
import { BIDDER } from '@ebbtide/node-bundle';
import { run } from '@ebbtide/processes';

type ConfigField = 'issuer_uri' | 'to_issue' | 'subject' | 'url_path' | 'url_route';

/** The part of the bidder's `accept.json` that says how to get a token. */
interface Accepted {
  accept: { uri: string };
  bid: { uri: string };
  vm: { value: { role: string } };
  bid_config: { value: Record<ConfigField, string> & { actx?: string; token_path?: string } };
}

type Bidder = Record<'acceptFile' | 'loginScript', string> & { tokenSeconds: number };

function read(path: string): string {
  return readFileSync(path, 'utf8').trim();
}

/** Where tokens are issued. Unless it is OpenBao, `issuer_uri` serves only keys, and may share its address with other sites. */
export function issuerUrls(): URL[] {
  const { issuer_uri, to_issue, url_path } = (JSON.parse(read(BIDDER.acceptFile)) as Accepted).bid_config
    .value;
  const urls = [readIfPresent(url_path) ?? '', to_issue === BIDDER.openBao ? issuer_uri : ''];
  return urls.flatMap((url) => URL.parse(url) ?? []);
}

/** Asks the bidder, in the way that its bid names, for a token that names this guest's contract. */
export async function workloadToken(aud: string, bidder: Bidder = BIDDER): Promise<string> {
  const accepted = JSON.parse(read(bidder.acceptFile)) as Accepted;
  const signal = AbortSignal.timeout(bidder.tokenSeconds * 1_000);
  try {
    return await (accepted.bid_config.value.to_issue === BIDDER.openBao
      ? fromLoginScript(bidder.loginScript, aud, signal)
      : fromTokenFile(accepted, aud, signal));
  } catch (cause) {
    if (!signal.aborted) throw cause;
    throw new Error(`The bidder gave no token within ${bidder.tokenSeconds}s.`, { cause });
  }
}

async function fromLoginScript(script: string, aud: string, signal: AbortSignal): Promise<string> {
  const token = (await run(script, ['token', aud], { signal })).trim();
  if (!token) throw new Error(`The bidder gave no token: ${script} printed nothing.`);
  return token;
}

/** The file holds either the workload token, or a login that is exchanged for one. */
async function fromTokenFile(
  { accept, bid, vm, bid_config: { value: config } }: Accepted,
  aud: string,
  signal: AbortSignal,
): Promise<string> {
  if (!config.token_path)
    throw new Error(
      `The bid offers no known way to get a token: its to_issue is ${config.to_issue}, and it has no token_path.`,
    );
  if (config.to_issue === BIDDER.preissued) return read(config.token_path);
  const author = (uri: string): string => uri.split('/')[2] ?? '';
  const sub = workloadSubject(config.subject, {
    bidder: author(bid.uri),
    requester: author(accept.uri),
    role: vm.value.role,
    actx: config.actx,
  });
  const url = new URL(read(config.url_path) + config.url_route);
  const headers = { authorization: `Bearer ${read(config.token_path)}`, 'content-type': 'application/json' };
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    (url.protocol === 'https:' ? https : http)
      .request(url, { method: 'POST', headers, signal }, resolve)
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
