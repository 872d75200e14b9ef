import { createServer } from 'node:http';
import * as market from '@ebbtide/market';
import { listen } from '@ebbtide/sockets';
import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { participant } from '../support/market';
import { newAccount, Vouching } from '../support/peer';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const owner = await participant(stack, 'local');
const vouching = new Vouching(stack, owner);
const [first, second] = [1, 2].map((number) => stack.record.accounts[`bidder-${number}`]!.did);
const [found, stranger] = [await newAccount(stack, 'found'), await newAccount(stack, 'unknown')];
const appliesTo = [market.NSID.vm];
const endpoints = [{ kind: 'https', address: 'http://127.0.0.1:1' }];
const ago = (seconds: number) => new Date(Date.now() - seconds * 1_000).toISOString();
const reportOn = async (did: string) => (await stack.api.listBidders()).find((each) => each.did === did);

let relayIsUp = true;
const relay = createServer((request, response) => {
  const page = request.url!.includes('cursor=')
    ? { repos: [{ did: stranger.did }] }
    : { repos: [{ did: first }, { did: 'nonsense' }], cursor: '1' };
  response
    .writeHead(relayIsUp && request.url!.includes(market.NSID.offering) ? 200 : 500)
    .end(JSON.stringify(page));
});

beforeAll(() => listen(relay, { host: '127.0.0.1', port: 0 }));
afterAll(async () => {
  await owner.delete(market.Relays, 'self');
  await vouching.takeBack();
  relay.close().closeAllConnections();
});

it('lists the configured bidders as trusted, unless the account denounces one', async () => {
  await vouching.say(second!, 'denounce');
  expect(await stack.ebbJson('bidders')).toMatchObject([
    { did: first, state: 'trusted', foundBy: ['configured'] },
    { did: second, state: 'denied', reason: `${owner.did} denounces it.` },
  ]);
});

it("knows those on the account's relay without trusting them, also while the relay fails", async () => {
  await owner.overwrite(market.Relays, 'self', {
    relays: [`http://127.0.0.1:${(relay.address() as any).port}`],
  });
  for (relayIsUp of [true, false])
    expect(await stack.ebb('bidders')).toMatch(
      new RegExp(`${first} +trusted +configured,relay [^]*${stranger.did} +untrusted +relay`),
    );
});

it.each<[string, object, number | undefined, RegExp | undefined]>([
  ['is fresh', { endpoints }, 290, undefined],
  ['has an old heartbeat', { endpoints }, 310, /heartbeat has stopped/],
  ['is withdrawn', { appliesTo: [], withdrawnAt: ago(0) }, 0, /has withdrawn/],
  ['has no HTTP endpoint', { endpoints: [{ kind: 'iroh', address: 'ticket' }] }, 0, undefined],
  [
    'was refreshed, with no heartbeat',
    { endpointUrl: 'http://127.0.0.1', createdAt: ago(9_000), refreshedAt: ago(310) },
    undefined,
    undefined,
  ],
  [
    'was not refreshed',
    { endpointUrl: 'http://127.0.0.1', createdAt: ago(9_000) },
    undefined,
    /heartbeat has stopped/,
  ],
  ['needs a token that no PDS signs', { endpointUrl: 'http://127.0.0.1:1' }, undefined, /has a port/],
])('says of a vouched bidder whose offering %s whether it can be reached', async (_, fields, age, fault) => {
  await vouching.say(found.did, 'vouch');
  const offering = await found.overwrite(market.Offerings, 'elsewhere', { appliesTo, ...fields });
  await (age === undefined
    ? found.delete(market.Heartbeats, 'self')
    : found.overwrite(market.Heartbeats, 'self', { offering, createdAt: ago(age) }));
  expect(await reportOn(found.did)).toMatchObject({
    foundBy: ['vouch'],
    state: fault ? 'unreachable' : 'trusted',
    reason: expect.stringMatching(fault ?? /vouches for it\.$/),
  });
});
