import { createServer } from 'node:http';
import { Clock } from '@ebbtide/clock';
import { GuardedHttp } from '@ebbtide/guarded-http';
import { MarketReader, NSID } from '@ebbtide/market';
import { listen } from '@ebbtide/sockets';
import { afterAll, beforeEach, expect, it } from '@jest/globals';
import { BidderDiscovery } from './discovery';
import { evaluateTrust } from './trust';

const [me, operator, firm, agent] = ['a', 'b', 'c', 'd'].map((letter) => `did:plc:${letter.repeat(24)}`) as [
  string,
  string,
  string,
  string,
];
let records: Record<string, object>;
let failing: string | undefined;
/** Delays the next answer whose URL has this text. */
let held: { text: string; onHeld: (send: () => void) => void } | undefined;

/** PLC directory, PDS and relay in one, so that any of them can be made to fail. */
const server = createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url!, url);
  const answer = (body: object, status = 200) => {
    const send = () => void response.writeHead(status).end(JSON.stringify(body));
    if (!held || !request.url!.includes(held.text)) return send();
    held.onHeld(send);
    held = undefined;
  };
  const prefix = `${searchParams.get('repo')}/${searchParams.get('collection')}/`;
  if (failing && request.url!.includes(failing)) return answer({}, 500);
  if (pathname.endsWith('listReposByCollection')) return answer({ repos: [{ did: agent }] });
  if (pathname.endsWith('listRecords')) {
    const found = Object.entries(records).filter(([key]) => key.startsWith(prefix));
    return answer({ records: found.map(([key, value]) => ({ uri: `at://${key}`, cid: 'c', value })) });
  }
  const value = records[prefix + searchParams.get('rkey')];
  if (pathname.endsWith('getRecord'))
    return value ? answer({ cid: 'c', value }) : answer({ error: 'RecordNotFound' }, 400);
  const id = pathname.slice(1);
  const alsoKnownAs = id === agent ? [`https://ident.link/agent-of/${firm}`] : [];
  return answer({ id, alsoKnownAs, service: [{ id: '#atproto_pds', serviceEndpoint: url }] });
});
await listen(server, { host: '127.0.0.1', port: 0 });
const url: string = `http://127.0.0.1:${(server.address() as any).port}`;
const sources = { bidders: [], deniedBidders: [], vouchers: [operator], relays: [url] };
const newDiscovery = () =>
  new BidderDiscovery(
    new MarketReader(new GuardedHttp(['127.0.0.0/8']), url, new Clock()),
    me,
    sources,
    () => undefined,
    new Clock(),
  );

async function agentIn(discovery: BidderDiscovery) {
  await discovery.refresh().all;
  return evaluateTrust(sources, discovery.evidence).find(({ did }) => did === agent)?.state;
}

beforeEach(() => {
  failing = undefined;
  records = {
    [`${operator}/${NSID.vouch}/${firm}`]: {},
    [`${firm}/${NSID.endorsement}/${agent}`]: { agent },
    [`${firm}/${NSID.association}/${agent}`]: { agent },
  };
});
afterAll(() => server.close().closeAllConnections());

it("trusts a bidder on a relay that is the agent of a firm for which the operator's voucher vouches", async () => {
  expect(await agentIn(newDiscovery())).toBe('trusted');
});

it.each([
  [NSID.endorsement, { agent: me }],
  [NSID.endorsement, {}],
  [NSID.association, { agent: me }],
  [NSID.association, { agent, expiresAt: '2020-01-01T00:00:00Z' }],
])("does not if the firm's %s is %j", async (nsid, value) => {
  records[`${firm}/${nsid}/${agent}`] = value;
  expect(await agentIn(newDiscovery())).toBe('untrusted');
});

it.each([NSID.vouch, NSID.association, 'listReposByCollection'])(
  'keeps the last answer while %s fails',
  async (what) => {
    const discovery = newDiscovery();
    await agentIn(discovery);
    failing = what;
    expect(await agentIn(discovery)).toBe('trusted');
  },
);

it('does not treat unread vouches as no vouches', async () => {
  const discovery = newDiscovery();
  failing = NSID.vouch;
  await agentIn(discovery);
  expect(discovery.complete).toBe(false);
  failing = undefined;
  await agentIn(discovery);
  expect(discovery.complete).toBe(true);
});

it.each([
  [true, `${encodeURIComponent(me)}&collection=${NSID.vouch}`],
  [false, `${encodeURIComponent(me)}&collection=${NSID.vouch}`],
  [true, 'listReposByCollection'],
])('keeps a vouch that was set to %s while an earlier read of %s was under way', async (vouched, text) => {
  const own = `did:plc:${'e'.repeat(24)}`;
  if (!vouched) records[`${me}/${NSID.vouch}/${own}`] = {};
  const discovery = newDiscovery();
  await discovery.refresh().all;
  const reached = new Promise<() => void>((onHeld) => (held = { text, onHeld }));
  const refreshed = discovery.refresh().all;
  const send = await reached;
  const noted = discovery.noteVouch(own, vouched);
  if (text === 'listReposByCollection') await noted;
  send();
  await Promise.all([refreshed, noted]);
  const found = evaluateTrust(sources, discovery.evidence).find(({ did }) => did === own);
  expect(found?.state).toBe(vouched ? 'trusted' : undefined);
});
