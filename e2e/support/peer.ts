import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { json } from 'node:stream/consumers';
import { Secp256k1Keypair } from '@atproto/crypto';
import { ensureAccount } from '@ebbtide/local-stack';
import * as market from '@ebbtide/market';
import { RepoStream } from '@ebbtide/repo-stream';
import { listen } from '@ebbtide/sockets';
import { decodeJwt, exportJWK, generateKeyPair, SignJWT } from 'jose';
import { participant, readerOf } from './market';
import { asRoot } from './shell';
import type { Stack } from './stack';

const { NSID, strongRef } = market;
let clock = Date.now();
const timeKey = () => (++clock).toString(32);

export async function newAccount(stack: Stack, name: string) {
  await ensureAccount(stack.folder, stack.record, name);
  return participant(stack, name);
}

/**
 * Another implementation's bidder, with the habits of its dialect. It boots nothing, and pushes nothing.
 * - go: answers before it writes, drops repeats, and copies the requester's address into its receipt.
 * - deno: uses times as keys and a key that is not bound, and counts a guest for every accept.
 */
export class Peer {
  /** By receipt. */
  readonly guests = new Map<string, market.Ref>();
  readonly calls: string[] = [];
  /** The bids that it wrote without being called. */
  readonly bids: market.Ref[] = [];
  /** The collections whose records it does not act on. */
  readonly ignores = new Set<string>();
  booted = 0;
  terms: { $type: string; [field: string]: unknown } = { $type: NSID.freeTerms, reason: 'free', cost: 0 };
  /** More fields for its receipts. */
  promises = {};
  /** Runs first. If it returns true, it has taken the call over. */
  before: (procedure: string, response: ServerResponse) => unknown = () => false;
  url = '';
  private readonly server = createServer((request, response) => void this.serve(request, response));
  private readonly stops: (() => unknown)[] = [() => this.server.close().closeAllConnections()];

  private constructor(
    readonly self: market.Participant,
    private readonly reader: market.MarketReader,
    private readonly habits: 'go' | 'deno',
    private readonly advertises: 'go' | 'deno',
    private readonly unboundKey: Secp256k1Keypair,
    private readonly issuerKeys: CryptoKeyPair,
  ) {}

  static async start(stack: Stack, name: string, habits: 'go' | 'deno', advertises = habits) {
    const keys = [await Secp256k1Keypair.create(), await generateKeyPair('RS256')] as const;
    const peer = new Peer(await newAccount(stack, name), readerOf(stack), habits, advertises, ...keys);
    await peer.advertise();
    return peer;
  }

  get did() {
    return this.self.did;
  }

  async stop() {
    for (const stop of this.stops) await stop();
  }

  /**
   * Replaces its HTTP endpoint with an iroh ticket, and acts on what the PDS's stream announces. It confirms no release
   * by itself.
   */
  async stopTakingCalls(offered: object = {}) {
    const endpoints = [{ kind: 'iroh', address: 'ticket' }];
    await this.self.overwrite(market.Offerings, 'self', { appliesTo: [NSID.vm], endpoints, ...offered });
    const act = async (did: string, nsid: string, rkey: string) => {
      const record = await this.reader.find(did, { nsid, schema: market.FreeTerms.schema }, rkey);
      if (!record || did === this.did || this.ignores.has(nsid)) return;
      const { bid, receipt } = record.value as any;
      if (nsid === NSID.rfp) this.bids.push(await this.bid(record));
      if (nsid === NSID.accept && market.authorOf(bid) === this.did) await this.boot(market.plainRef(record));
      if (nsid === NSID.event) this.guests.delete(receipt.uri);
    };
    const connected = Promise.withResolvers<undefined>();
    const stream = new RepoStream({
      url: (await this.reader.identities.resolve(this.did)).pds,
      allowedRanges: ['127.0.0.0/8'],
      collections: [NSID.rfp, NSID.accept, NSID.event],
      onHint: ({ did, collection, rkey }) => void act(did, collection, rkey).catch(() => undefined),
      onGap: () => connected.resolve(undefined),
      onFailure: connected.reject,
    });
    this.stops.push(() => stream.close());
    await connected.promise;
  }

  /** What its guest for this claim would get. */
  token(account: string, claimUid: string) {
    const subject = market.workloadSubject(market.SUBJECT_TEMPLATE, {
      bidder: this.did,
      requester: account,
      role: `node-${claimUid}`,
    });
    return new SignJWT(this.habits === 'go' ? { sub: 'entity', wid_sub: subject } : { sub: subject })
      .setProtectedHeader({ alg: 'RS256' })
      .setIssuer(this.url)
      .setAudience(market.workloadAudience(account))
      .setExpirationTime('5m')
      .sign(this.issuerKeys.privateKey);
  }

  /** Writes an event, and does not push it. */
  async report(kind: market.EventKind, receipt: market.Ref, fields: object) {
    const keys = market.eventKeys(kind, receipt.uri);
    const nsid = { terminated: NSID.vmTerminated, onNetwork: NSID.vmOnNetwork, hostKeys: NSID.vmHostKeys }[
      kind
    ];
    const payload = await this.write(nsid, keys.payload, fields);
    return this.write(NSID.event, keys.event, { receipt: strongRef(receipt), payload: strongRef(payload) });
  }

  private async advertise() {
    await listen(this.server, { host: '127.0.0.1', port: 0 });
    const { port } = this.server.address() as any;
    const appliesTo = [NSID.vm];
    if (this.advertises === 'deno') {
      this.url = await this.onDefaultPort(port);
      return void (await this.self.overwrite(market.Offerings, timeKey(), {
        appliesTo,
        endpointUrl: this.url,
      }));
    }
    this.url = `http://127.0.0.1:${port}`;
    const offering = await this.self.overwrite(market.Offerings, 'self', {
      appliesTo,
      endpoints: [{ kind: 'https', address: this.url }],
    });
    await this.self.overwrite(market.Heartbeats, 'self', { offering, createdAt: new Date().toISOString() });
  }

  /** A PDS signs no token for a host with a port, and only root can listen on port 80. The relay ends with its leash. */
  private async onDefaultPort(port: number) {
    const host = `127.${randomInt(1, 255)}.${randomInt(1, 255)}.${randomInt(2, 255)}`;
    const leashes = createTcpServer();
    await listen(leashes, { host: '127.0.0.1', port: 0 });
    const script = `const net = require('net');
      net.createServer((a) => require('stream').pipeline(a, net.connect(${port}, '127.0.0.1'), a, () => {}))
        .listen(80, '${host}', () => net.connect(${(leashes.address() as any).port}, '127.0.0.1').resume().on('close', () => process.exit()))`;
    const ended = asRoot(process.execPath, '-e', script);
    const [leash] = await Promise.race([once(leashes, 'connection'), ended as Promise<never>]);
    this.stops.push(() => (leash.end(), leashes.close(), ended));
    return `http://${host}`;
  }

  private async serve(request: any, response: ServerResponse) {
    const answer = (status: number, body: object) =>
      void response.writeHead(status).end(JSON.stringify(body));
    const keys = async () => answer(200, { keys: [await exportJWK(this.issuerKeys.publicKey)] });
    if (request.url === (this.habits === 'go' ? '/.well-known/keys' : '/jwks')) return keys();
    if (request.url === '/.well-known/openid-configuration')
      return answer(200, { jwks_uri: `${this.url}/jwks` });
    if (request.method === 'GET') return answer(404, {});

    const procedure = request.url.split('.').at(-1);
    const service = procedure === 'submitEvent' ? '#pdr_temp_compute_event' : '#pdr_temp_market';
    const audience = this.advertises === 'go' ? this.did + service : `did:web:${new URL(this.url).host}`;
    if (decodeJwt(request.headers.authorization.slice('Bearer '.length)).aud !== audience)
      return answer(401, { error: 'Unauthorized' });
    const body: any = await json(request);
    this.calls.push(procedure);
    if ((await this.before(procedure, response)) === true) return;
    if (procedure === 'submitEvent') {
      const event = await this.reader.followSigned(body, market.Events);
      await this.reader.followSigned(event.value.payload, market.VmDeletes);
      this.guests.delete(event.value.receipt.uri);
      return answer(200, { ok: true });
    }
    const isRfp = procedure === 'submitRfp';
    if (this.habits === 'go') answer(isRfp ? 200 : 202, { ok: true });
    // The requester may have withdrawn its record meanwhile.
    const work = isRfp
      ? this.bid({ uri: body.rfpUri, cid: body.rfpCid })
      : this.boot({ uri: body.acceptUri, cid: body.acceptCid });
    const written = await work.catch(() => undefined);
    if (this.habits === 'go') return;
    if (!written) return answer(400, { error: 'InvalidRequest' });
    answer(200, isRfp ? { ok: true, bidUri: written.uri, bidCid: written.cid } : market.plainRef(written));
  }

  private async bid(rfp: market.Ref) {
    await this.reader.followSigned(rfp, market.Rfps);
    const key = market.bidKey(this.did, rfp);
    const config = await this.write(NSID.config, `${key}-config`, {
      issuer_uri: this.url,
      subject: market.SUBJECT_TEMPLATE,
    });
    const terms = await this.write(this.terms.$type, `${key}-payload`, this.terms);
    const configField = this.habits === 'go' ? 'config' : 'bidConfig';
    return this.write(NSID.bid, key, {
      rfp: strongRef(rfp),
      payload: strongRef(terms),
      [configField]: strongRef(config),
    });
  }

  /** Writes the receipt of one more guest, if its habits allow one more. */
  async boot(ref: market.Ref | market.Stored<any>) {
    const accept = 'value' in ref ? ref : await this.reader.followSigned(ref, market.Accepts);
    const { rfp, bid, submitEvent } = accept.value;
    const own = this.habits === 'go' ? { submitEvent } : { submitEvent: this.url, payload: null };
    const fields = {
      $type: NSID.receipt,
      createdAt: new Date().toISOString(),
      rfp,
      bid,
      accept: strongRef(accept),
      ...own,
      ...this.promises,
    };
    const cid = market.receiptBinding(fields, accept.value, market.authorOf(accept));
    const receipt = await this.write(NSID.receipt, market.receiptKey(accept), { ...fields, cid });
    if (!this.guests.has(receipt.uri)) this.booted++;
    this.guests.set(receipt.uri, market.plainRef(receipt));
    return receipt;
  }

  private async write(nsid: string, key: string, fields: object) {
    const collection = { nsid, schema: market.FreeTerms.schema };
    const rkey = this.habits === 'go' ? key : timeKey();
    if (this.advertises === 'go') return this.self.create(collection, rkey, { ...fields }, 'signed');
    const record = { $type: nsid, createdAt: new Date().toISOString(), ...fields };
    return this.self.create(collection, rkey, await market.sign(record, this.did, this.unboundKey));
  }
}

/** The account's word on bidders, which takes effect at once. */
export class Vouching {
  private readonly said = new Set<string>();

  constructor(
    private readonly stack: Stack,
    private readonly owner: market.Participant,
  ) {}

  /** Denounces the stack's own bidders, so that only these are asked. */
  async only(...dids: string[]) {
    await this.takeBack();
    for (const number of [1, 2])
      await this.say(this.stack.record.accounts[`bidder-${number}`]!.did, 'denounce');
    for (const did of dids) await this.say(did, 'vouch');
    await this.stack.api.listBidders();
  }

  async say(did: string, kind: string) {
    this.said.add(did);
    await this.owner.overwrite(market.Vouches, did, { kind });
  }

  async takeBack() {
    for (const did of this.said) await this.owner.delete(market.Vouches, did);
    this.said.clear();
    await this.stack.api.listBidders();
  }
}
