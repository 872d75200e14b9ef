import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, readlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { Secp256k1Keypair } from '@atproto/crypto';
import { Clock } from '@ebbtide/clock';
import { ensureAccount } from '@ebbtide/local-stack';
import * as market from '@ebbtide/market';
import { linkExists, Sandbox } from '@ebbtide/sandbox';
import { listen } from '@ebbtide/sockets';
import { afterAll, afterEach, beforeAll, describe, expect, it } from '@jest/globals';
import { participant, readerOf } from '../support/market';
import { Provider } from '../support/provider';
import { asRoot, eventually, kill } from '../support/shell';
import { Stack } from '../support/stack';

const { NSID, strongRef } = market;
const stack = await Stack.open();
const reader = readerOf(stack);
const account = await ensureAccount(stack.folder, stack.record, 'renter');
const renter = await participant(stack, 'renter');
const repoOf = ({ did, appPassword }: { did: string; appPassword: string }) =>
  new market.OwnRepo(did, new market.PasswordSession(reader, did, appPassword), new Clock());
const repo = repoOf(account);
const provider = await Provider.create(stack, renter.did);
const endpoint = { url: `http://127.0.0.1:${provider.port}`, dialect: 'go' } as const;
const TINY = { cpus: 1, mem: '128M', disk: '64M', user_data: '#cloud-config\n' };
const soon = <T>(check: () => T | Promise<T>) => eventually(check, 15_000);

const pushed: string[] = [];
const verifier = new market.CallVerifier(
  reader.identities,
  {
    url: 'http://renter.test',
    answersFor: (did) => did === renter.did,
    dealsWith: (did) => did === provider.did,
  },
  new Clock(),
);
const listener = createServer(async (request, response) => {
  const procedure = request.url!.endsWith('Bid') ? market.SubmitBid : market.SubmitEvent;
  pushed.push(
    (await verifier.verify(procedure, request.headers.authorization, await json(request))).input.uri,
  );
  response.end('{"ok":true}');
});
await listen(listener, { host: '127.0.0.1', port: 0 });
const pushUrl = `http://127.0.0.1:${(listener.address() as any).port}`;

const write = (collection: market.Collection<any>, fields: object, signed?: 'signed') =>
  renter.create(collection, randomUUID(), fields, signed);
const rfpBody = ({ uri, cid }: market.Ref) => ({ rfpUri: uri, rfpCid: cid });
const acceptBody = ({ uri, cid }: market.Ref) => ({ acceptUri: uri, acceptCid: cid });
const eventBody = ({ uri, cid, value }: market.Stored<unknown>) => ({ uri, cid, record: value });
const guestOf = (accept: market.Ref) => provider.guests().find(({ notes }) => notes['accept'] === accept.uri);

async function writeRfp(vm: object = {}, fields: object = {}) {
  const payload = strongRef(await write(market.Vms, { role: randomUUID(), ...TINY, ...vm }));
  return write(market.Rfps, { payload, submitBid: pushUrl, ...fields }, 'signed');
}

const submitRfp = (rfp: market.Ref) => renter.call(provider.did, endpoint, market.SubmitRfp, rfpBody(rfp));

/** Gets a bid, and writes its accept. */
async function win(vm?: object) {
  const rfp = await writeRfp(vm);
  const { bidUri, bidCid } = await submitRfp(rfp);
  const bid = strongRef({ uri: bidUri!, cid: bidCid! });
  return write(market.Accepts, { rfp: strongRef(rfp), bid, submitEvent: pushUrl }, 'signed');
}

async function submitAccept(accept: market.Ref) {
  const { uri, cid } = await renter.call(provider.did, endpoint, market.SubmitAccept, acceptBody(accept));
  return reader.followSigned({ uri: uri!, cid: cid! }, market.Receipts);
}

async function rent(vm?: object) {
  const accept = await win(vm);
  return { accept, receipt: await submitAccept(accept), guest: guestOf(accept)! };
}

async function writeRelease(receipt: market.Ref) {
  const payload = strongRef(await write(market.VmDeletes, { reason: 'released' }, 'signed'));
  return write(market.Events, { receipt: strongRef(receipt), payload }, 'signed');
}

const release = async (receipt: market.Ref) =>
  renter.call(provider.did, endpoint, market.SubmitEvent, eventBody(await writeRelease(receipt)));

/** What the bidder reports about a contract, once it does. */
async function reported(kind: 'terminated' | 'onNetwork', receipt: market.Ref) {
  const key = market.eventKeys(kind, receipt.uri).event;
  const event = await soon(async () =>
    reader.verified((await reader.find(provider.did, market.Events, key))!),
  );
  expect(event.value.receipt).toEqual(strongRef(receipt));
  const payloads: market.Collection<any> = kind === 'terminated' ? market.VmTerminations : market.VmNetworks;
  return { uri: event.uri, ...(await reader.followSigned(event.value.payload, payloads)).value };
}

/** A call, sent just as it is given. Each gets a token of its own, unless one is given. */
async function post(nsid: string, body: unknown, { aud = provider.did, token = '' } = {}) {
  const response = await fetch(`${endpoint.url}/xrpc/${nsid}`, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${token || (await repo.serviceToken(aud, nsid))}`,
      'content-type': 'application/json',
    },
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });
  return { status: response.status, ...((await response.json()) as any) };
}

/** Signed by a key that nothing binds to the account. */
async function writeUnbound(nsid: string, fields: object) {
  const plain = { $type: nsid, createdAt: new Date().toISOString(), ...fields };
  const value = await market.sign(plain, renter.did, await Secp256k1Keypair.create());
  return { ...(await repo.put(nsid, randomUUID(), value, true)), value };
}

beforeAll(() => provider.start('--total-mem', '512M', '--lifetime', '1h'));
afterEach(async () => {
  const running = provider.guests().map(({ notes }) => notes['accept']);
  for (const receipt of await reader.list(provider.did, market.Receipts))
    if (running.includes(receipt.value.accept.uri)) await release(receipt);
});
afterAll(async () => {
  await provider.remove();
  listener.close().closeAllConnections();
});

describe('ebb bidder', () => {
  it('lists its flags, and every error of its settings', async () => {
    expect(await stack.ebb('bidder', '--help')).toMatch(/--config FILE[^]*--max-guests[^]*--lifetime/);
    await expect(provider.run('--max-guests', 'many', '--lifetime', '1')).rejects.toThrow(
      /ended with 1:\n.*\n {2}--lifetime must be .*\n {2}--max-guests must be .*\n$/,
    );
    await expect(provider.run()).rejects.toThrow(/Another bidder, process \d+, uses/);
  });

  it('carries a contract from bid to release, and boots one guest however often it is accepted', async () => {
    const accept = await win();
    const [receipt, again] = await Promise.all([submitAccept(accept), submitAccept(accept)]);
    expect(again).toEqual(receipt);
    expect(provider.guests()).toMatchObject([{ cpus: 1, memoryMiB: 128 }]);
    expect(receipt.value.cid).toBe(market.receiptBinding(receipt.value, accept.value, renter.did));
    expect((Date.parse(receipt.value.expiresAt!) - Date.now()) / 3_600_000).toBeCloseTo(1, 1);
    const onNetwork = await reported('onNetwork', receipt);
    expect(onNetwork).toMatchObject({ kind: 'sandbox', address: guestOf(accept)!.address });

    await release(receipt);
    expect(await submitAccept(accept)).toEqual(receipt);
    expect(provider.guests()).toEqual([]);
    const end = await reported('terminated', receipt);
    expect(end.reason).toBe('deleted_on_request');
    await soon(() =>
      expect(new Set(pushed)).toEqual(new Set([accept.value.bid.uri, onNetwork.uri, end.uri])),
    );
  });

  it('takes no more guests or memory than it was given, also from accepts that race', async () => {
    const accepts = [await win(), await win(), await win()];
    const answers = await Promise.all(accepts.map((accept) => post(NSID.submitAccept, acceptBody(accept))));
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 200, 409]);
    const refused = answers.findIndex(({ error }) => error === 'CapacityExceeded');
    expect(
      await reader.find(provider.did, market.Receipts, market.receiptKey(accepts[refused]!)),
    ).toBeUndefined();
    expect(provider.guests()).toHaveLength(2);
    expect((await submitRfp(await writeRfp())).declined).toEqual({ kind: 'capacity', reason: 'it is full' });

    await release(answers.find(({ status }) => status === 200));
    const declined = async (mem: string) => (await submitRfp(await writeRfp({ mem }))).declined;
    expect(await declined('384M')).toBeUndefined();
    expect(await declined('385M')).toEqual({ kind: 'capacity', reason: expect.stringContaining('memory') });
    expect(await declined('513M')).toMatchObject({ kind: 'unservable' });
  });

  it('promises no more disk than its host has free, also to accepts that race', async () => {
    const guests = join(provider.stateDir, 'guests');
    await asRoot('mount', '-t', 'tmpfs', '-o', 'size=136m,X-mount.mkdir', 'small', guests);
    try {
      const accepts = [await win(), await win()];
      const answers = await Promise.all(accepts.map((accept) => post(NSID.submitAccept, acceptBody(accept))));
      const refused = answers.findIndex(({ status }) => status !== 200);
      const reason = 'too little of its disk is free for a guest of 64M';
      expect(answers[refused]).toMatchObject({ status: 409, message: expect.stringContaining(reason) });
      expect(Sandbox.all(guests)).toHaveLength(1);
      expect((await submitRfp(await writeRfp())).declined).toEqual({ kind: 'capacity', reason });

      await release(answers[1 - refused]);
      await release(await soon(() => submitAccept(accepts[refused]!)));
    } finally {
      await asRoot('umount', '-l', guests);
    }
  });

  it('refuses a bad call with a reason, and changes nothing', async () => {
    const { accept, receipt } = await rent();
    await reported('onNetwork', receipt);
    const [rfp, open, event] = [await writeRfp(), await win(), await writeRelease(receipt)];
    const spent = await repo.serviceToken(provider.did, NSID.submitAccept);
    await post(NSID.submitAccept, acceptBody(accept), { token: spent });
    const state = async () => {
      const { pds } = await reader.identities.resolve(provider.did);
      const commit = await reader.get(
        market.xrpcUrl(pds, 'com.atproto.sync.getLatestCommit', { did: provider.did }),
      );
      return [commit, provider.guests()];
    };
    const before = await state();

    const refuses = async (status: number, reason: string, ...call: Parameters<typeof post>) =>
      expect(await post(...call)).toEqual({
        status,
        error: expect.any(String),
        message: expect.stringContaining(reason),
      });
    const { did, appPassword } = stack.record.accounts['local']!;
    const stranger = await repoOf({ did, appPassword }).serviceToken(provider.did, NSID.submitEvent);
    const fresh = await repo.serviceToken(provider.did, NSID.submitEvent);
    const forged = fresh.replace(/[^.]+$/, stranger.split('.')[2]!);
    await refuses(403, 'does not deal with', NSID.submitEvent, eventBody(event), { token: stranger });
    await refuses(401, 'not signed by', NSID.submitEvent, eventBody(event), { token: forged });
    await refuses(401, 'service token', NSID.submitEvent, eventBody(event), { token: 'nonsense' });
    await refuses(401, 'aud must name', NSID.submitEvent, eventBody(event), { aud: did });
    await refuses(401, 'lxm must be', NSID.submitAccept, acceptBody(open), { token: fresh });
    await refuses(401, 'used before', NSID.submitAccept, acceptBody(open), { token: spent });

    await refuses(400, 'not valid JSON', NSID.submitRfp, '{');
    await refuses(400, 'rfpCid', NSID.submitRfp, { rfpUri: rfp.uri });
    await refuses(413, 'too large', NSID.submitRfp, { ...rfpBody(rfp), more: 'x'.repeat(2 * 2 ** 20) });
    await refuses(403, 'author', NSID.submitRfp, rfpBody({ ...rfp, uri: rfp.uri.replace(renter.did, did) }));
    await refuses(400, 'not the version', NSID.submitRfp, rfpBody({ ...rfp, cid: open.cid }));
    await refuses(400, 'is not a', NSID.submitRfp, rfpBody(open));
    const old = await writeRfp({}, { createdAt: '2020-01-01T00:00:00Z' });
    await refuses(409, 'ten minutes', NSID.submitRfp, rfpBody(old));
    await refuses(400, 'createdAt', NSID.submitRfp, rfpBody(await writeRfp({}, { createdAt: 'soon' })));
    await refuses(400, 'cpus', NSID.submitRfp, rfpBody(await writeRfp({ cpus: 'many' })));
    for (const expiresAt of ['2020-01-01T00:00:00Z', 'tomorrow']) {
      const { declined } = await submitRfp(await writeRfp({ expiresAt }));
      expect(declined).toEqual({ kind: 'unservable', reason: expect.stringContaining('expiresAt') });
    }

    const accepts = async (reason: string, record: Promise<market.Ref>) =>
      refuses(400, reason, NSID.submitAccept, acceptBody(await record));
    const { rfp: asked, bid } = open.value;
    await accepts('no valid signature', write(market.Accepts, { ...open.value, submitEvent: 'changed' }));
    await accepts('not bound', writeUnbound(NSID.accept, { rfp: asked, bid }));
    await accepts('accepted already', write(market.Accepts, accept.value));
    await accepts('another RFP', write(market.Accepts, { rfp: strongRef(rfp), bid }, 'signed'));
    const elsewhere = (ref: market.Ref) => strongRef({ ...ref, uri: ref.uri.replace(provider.did, did) });
    await accepts("another bidder's", write(market.Accepts, { rfp: asked, bid: elsewhere(bid) }, 'signed'));

    const releases = async (reason: string, record: Promise<market.Stored<unknown>>) =>
      refuses(400, reason, NSID.submitEvent, eventBody(await record));
    const payload = strongRef(await write(market.VmDeletes, { reason: 'released' }));
    await releases("another bidder's", writeRelease(elsewhere(receipt)));
    await releases('no valid signature', write(market.Events, { ...event.value, payload }));
    await releases(
      'no valid signature',
      write(market.Events, { receipt: strongRef(receipt), payload }, 'signed'),
    );
    expect(await state()).toEqual(before);
  });

  it('serves a requester of the Deno dialect', async () => {
    const deno = { aud: 'did:web:localhost' };
    const [role, aud] = ['deno-guest', market.workloadAudience(renter.did)];
    const secrets = '/root/secrets/publicdomainrelay.com/market';
    const ask = `curl -s -o /answer -H "authorization: Bearer $(cat ${secrets}/token)" --json '{"aud":"${aud}"}' $(cat ${secrets}/url)/v1/oidc/issue`;
    const vm = await write(market.Vms, {
      ...TINY,
      role,
      user_data: `#cloud-config\nruncmd: [${JSON.stringify(ask)}]`,
    });
    // The account has no such services, so each push fails.
    const rfp = await writeUnbound(NSID.rfp, {
      payload: strongRef(vm),
      submitBid: `${renter.did}#pdr_temp_market`,
    });
    const { bidUri, bidCid } = await post(NSID.submitRfp, rfpBody(rfp), deno);
    const sub = market.workloadSubject(market.SUBJECT_TEMPLATE, {
      bidder: provider.did,
      requester: renter.did,
      role,
    });
    await write(market.RbacGrants, { roles: { [role]: { definition: { iss: Provider.URL, aud, sub } } } });
    const accept = await writeUnbound(NSID.accept, {
      rfp: strongRef(rfp),
      bid: strongRef({ uri: bidUri, cid: bidCid }),
      submitEvent: `${renter.did}#pdr_temp_compute_event`,
    });
    const receipt = await post(NSID.submitAccept, acceptBody(accept), deno);
    expect(receipt).toMatchObject({ status: 200, submitEvent: Provider.URL });
    const { token } = await soon(async () =>
      JSON.parse(await asRoot('cat', `/proc/${guestOf(accept)!.pid}/root/answer`)),
    );
    expect(JSON.parse(Buffer.from(token.split('.')[1], 'base64url').toString())).toMatchObject({ aud, sub });

    const payload = strongRef(await write(market.VmDeletes, { reason: 'released' }));
    const event = await writeUnbound(NSID.event, { receipt: strongRef(receipt), payload });
    expect(await post(NSID.submitEvent, eventBody(event), deno)).toEqual({ status: 200, ok: true });
    expect(provider.guests()).toEqual([]);
  });

  it('reports a guest that dies, ends one that expires, and takes no accept after the end', async () => {
    const dying = await rent();
    const expiresAt = new Date(Date.now() + 5_000).toISOString();
    const [late, expiring] = [await win({ expiresAt }), await rent({ expiresAt })];
    await kill(dying.guest.pid);
    expect(expiring.receipt.value.expiresAt).toBe(expiresAt);
    expect((await reported('terminated', dying.receipt)).reason).toBe('vmm_exited');
    const end = await reported('terminated', expiring.receipt);
    expect([end.reason, end.observedAt >= expiresAt]).toEqual(['expired', true]);
    await expect(submitAccept(late)).rejects.toThrow('expiresAt has passed');
    expect(provider.guests()).toEqual([]);
  });

  it('keeps guests and contracts across a restart, and ends one that expired meanwhile', async () => {
    const kept = await rent();
    expect(await provider.signal('INT')).toMatch(/leads to no URL.*A push failed[^]*guests run on/);
    await provider.start('--lifetime', '4s', '--total-mem', '256M');
    expect((await submitRfp(await writeRfp({ mem: '129M' }))).declined?.kind).toBe('capacity');

    const brief = await rent();
    await provider.signal('KILL');
    await soon(() => expect(Date.now()).toBeGreaterThan(Date.parse(brief.receipt.value.expiresAt!)));
    expect(provider.guests()).toHaveLength(2);
    await provider.start();
    expect(provider.guests()).toEqual([kept.guest]);
    expect(existsSync(`/sys/class/net/sbx${kept.guest.id}/master`)).toBe(true);
    expect((await reported('terminated', brief.receipt)).reason).toBe('expired');
    expect(await submitAccept(kept.accept)).toEqual(kept.receipt);
    await release(kept.receipt);
    expect(provider.guests()).toEqual([]);
  });

  it('stops permanently: no guest, link or cgroup is left, and the market is told', async () => {
    const { guest, receipt } = await rent();
    const folder = join(provider.stateDir, 'guests');
    const { cgroups } = JSON.parse(readFileSync(join(folder, guest.id, 'guest.json'), 'utf8'));
    const links = [`sbx${guest.id}`, basename(readlinkSync(`/sys/class/net/sbx${guest.id}/master`))];
    const left = () => [...links.filter(linkExists), ...cgroups.filter(({ path }: any) => existsSync(path))];
    expect(left()).toHaveLength(2 + cgroups.length);

    await provider.run('stop');
    await provider.exited;
    expect([left(), Sandbox.all(folder)]).toEqual([[], []]);
    const end = await reported('terminated', receipt);
    expect([end.reason, pushed.at(-1)]).toEqual(['deleted_on_request', end.uri]);
    expect(await reader.find(provider.did, market.Offerings, 'self')).toMatchObject({
      value: { appliesTo: [], withdrawnAt: expect.any(String) },
    });
    expect(await reader.find(provider.did, market.Heartbeats, 'self')).toBeUndefined();
  });
});
