import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { Secp256k1Keypair } from '@atproto/crypto';
import {
  BlockMap,
  blocksToCarFile,
  cidForRecord,
  MemoryBlockstore,
  Repo,
  WriteOpAction,
} from '@atproto/repo';
import { Clock } from '@ebbtide/clock';
import { KeyedMutex, pollUntil } from '@ebbtide/concurrency';
import { GuardedHttp } from '@ebbtide/guarded-http';
import * as market from '@ebbtide/market';
import { afterEach, beforeEach, describe, expect, it } from '@jest/globals';
import { pino } from 'pino';
import { WebSocketServer } from 'ws';
import { Bidding } from '../bidding';
import { completeConfig, settingsSchema } from '../config';
import { Contracts } from '../contracts';
import type { Driver } from '../driver';
import { Guests } from '../guests';
import { ContractStore } from '../store';
import { followRequesters } from './follow-requesters';
import { READ_BURST } from './repo-changes';

const { NSID, strongRef } = market;
const [BIDDER, TENANT, STRANGER, OPERATOR] = ['b', 't', 's', 'o'].map(
  (letter) => `did:plc:${letter.repeat(24)}`,
) as [string, string, string, string];
const repoKey = await Secp256k1Keypair.create();
const attestationKey = await market.generateAttestationKey();
const never = new Promise<never>(() => undefined);

/** A PDS and a PLC that can misbehave. Its repositories are real ones, and its stream says only what a test sends. */
class Pds {
  url = '';
  readonly calls: string[] = [];
  readonly records = new Map<string, market.Stored<any>>();
  readonly cursors: (string | null)[] = [];
  /** The status with which it refuses a procedure. */
  refuses: Record<string, number> = {};
  private sequence = 0;
  private readonly repos = new Map<string, { repo: Repo; commits: { rev: string; newBlocks: BlockMap }[] }>();
  private readonly writes = new KeyedMutex();
  private readonly server = createServer(async (request, response) => {
    const url = new URL(request.url!, this.url);
    const name = url.pathname.split(/[./]/).at(-1)!;
    const input = request.method === 'POST' ? await json(request) : Object.fromEntries(url.searchParams);
    if (!name.startsWith('did:')) this.calls.push(name);
    const body: any = this.refuses[name] ? { error: 'Refused' } : await this.answer(name, input);
    response
      .writeHead(this.refuses[name] ?? (body.error ? 400 : 200))
      .end(body instanceof Uint8Array ? body : JSON.stringify(body));
  });
  readonly stream = new WebSocketServer({ server: this.server }).on('connection', (socket, { url }) => {
    socket.on('error', () => undefined);
    this.cursors.push(new URL(url!, this.url).searchParams.get('cursor'));
  });

  async listen() {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${(this.server.address() as any).port}`;
    for (const did of [BIDDER, TENANT, STRANGER, OPERATOR])
      this.repos.set(did, { repo: await Repo.create(new MemoryBlockstore(), did, repoKey), commits: [] });
    return this;
  }

  close() {
    this.stream.clients.forEach((client) => client.terminate());
    this.server.close().closeAllConnections();
  }

  hint(did = TENANT, rkey: string = randomUUID()) {
    const event = {
      did,
      time_us: ++this.sequence,
      commit: { operation: 'create', collection: NSID.rfp, rkey },
    };
    this.stream.clients.forEach((client) => client.send(JSON.stringify(event)));
  }

  of(did: string, nsid: string) {
    return [...this.records.values()].filter(({ uri }) => uri.startsWith(`at://${did}/${nsid}/`));
  }

  private async answer(name: string, { did, repo = did, collection, rkey, record, since }: any) {
    const uri = `at://${repo}/${collection}/${rkey}`;
    const state = this.repos.get(repo)!;
    switch (name) {
      case 'createSession':
        return { did: '', accessJwt: 'token' };
      case 'getRecord':
        return this.records.get(uri) ?? { error: 'RecordNotFound' };
      case 'listRecords':
        return { records: this.of(repo, collection) };
      case 'getLatestCommit':
        return { rev: state.repo.commit.rev };
      case 'getRepo': {
        const blocks = new BlockMap();
        for (const commit of state.commits) if (commit.rev > since) blocks.addMap(commit.newBlocks);
        return blocksToCarFile(state.repo.cid, blocks);
      }
      case 'deleteRecord':
        return { deleted: this.records.delete(uri) };
      case 'putRecord':
        return this.writes.run(repo, async () => {
          if (this.records.has(uri)) return { error: 'InvalidSwap' };
          const commit = await state.repo.formatCommit(
            { action: WriteOpAction.Create, collection, rkey, record },
            repoKey,
          );
          state.repo = await state.repo.applyCommit(commit);
          state.commits.push(commit);
          return this.records
            .set(uri, { uri, cid: String(await cidForRecord(record)), value: record })
            .get(uri);
        });
      default:
        return {
          id: name,
          alsoKnownAs: [market.AGENT_OF + OPERATOR],
          service: [{ id: '#atproto_pds', serviceEndpoint: this.url }],
        };
    }
  }
}

let pds: Pds;
let stateDir: string;
let aheadMs: number;
let guests: Set<string>;
let boots: number;
let running: { state: { logged: string[] }; store: ContractStore; kill(): void }[];
const clock = Object.assign(new Clock(), { now: () => Date.now() + aheadMs });
const readerOn = (http = new GuardedHttp(['127.0.0.1/32'])) => new market.MarketReader(http, pds.url, clock);

beforeEach(async () => {
  [pds, stateDir] = [await new Pds().listen(), mkdtempSync(join(tmpdir(), 'ebbtide-follower-'))];
  [aheadMs, guests, boots, running] = [0, new Set(), 0, []];
});
afterEach(() => {
  for (const bidder of running) bidder.kill();
  pds.close();
  rmSync(stateDir, { recursive: true });
});

/** It stands still for good after `lastStep` effects on its PDS or its guests, as if it had been killed there. */
function startBidder(settings: object = {}, lastStep = Infinity) {
  const given = {
    account: { did: BIDDER },
    serves: [TENANT],
    plcUrl: pds.url,
    allowedRanges: ['127.0.0.1/32'],
    stateDir,
  };
  const config = completeConfig(settingsSchema.parse({ ...given, ...settings }), 'password');
  const state = { steps: 0, ticks: 0, isDead: false, isDriverFull: false, logged: [] as string[] };
  const step = async <T>(effect: () => T, counts = true): Promise<T> => {
    if (state.isDead) return never;
    const result = await effect();
    if (counts && ++state.steps === lastStep) kill();
    return state.isDead ? never : result;
  };
  const [http, real] = [new GuardedHttp(config.allowedRanges), new GuardedHttp(config.allowedRanges)];
  http.json = (url, request) => step(() => real.json(url, request), String(url).endsWith('putRecord'));
  const driver: Driver = {
    issuerUrl: 'http://bridge.test',
    open: async () => undefined,
    close: async () => undefined,
    whyUnsupported: () => undefined,
    allocate: (_, held) =>
      held.length < config.capacity.guests && !state.isDriverFull
        ? { address: '10.0.0.2' }
        : { full: 'it is full' },
    boot: ({ id }) => step(() => void (boots++, guests.add(id))),
    status: (id) => (guests.has(id) ? { phase: 'running' } : { phase: 'ended', reason: 'vmm_exited' }),
    end: (id) => step(() => void guests.delete(id)),
  };
  const log = pino({}, { write: (line) => state.logged.push(line) });
  const [reader, store] = [readerOn(http), new ContractStore(stateDir)];
  const self = new market.Participant(reader, { ...config.account, attestationKey }, 'bidder_attestation');
  const machines = new Guests(config, driver, { preissue: () => never }, store, clock);
  const contracts = new Contracts(config, self, store, machines, undefined, log, clock);
  const bidding = new Bidding(config, self, machines, undefined, clock);
  const follower = followRequesters(config, { reader, bidding, contracts, store }, log);
  const tick = () => void (state.isDead || (state.ticks++, follower.tick(), contracts.reconcile()));
  const timer = setInterval(tick, 10);
  function kill() {
    state.isDead = true;
    clearInterval(timer);
    follower.close();
  }
  const bidder = {
    state,
    store,
    kill,
    has: (text: string) => state.logged.some((line) => line.includes(text)),
  };
  running.push(bidder);
  return bidder;
}

function requester(did = TENANT) {
  const self = new market.Participant(
    readerOn(),
    { did, appPassword: '', attestationKey },
    'market_requester',
  );
  const write = (collection: market.Collection<any>, fields: object, rkey: string = randomUUID()) =>
    self.create(collection, rkey, fields, 'signed');
  const vm = { role: 'node', cpus: 1, mem: '64M', disk: '64M', user_data: '#cloud-config\n{}' };
  return {
    self,
    write,
    ask: async (fields = {}) =>
      write(market.Rfps, { payload: strongRef(await write(market.Vms, vm)), ...fields }),
    accept: (rfp: market.Ref, fields = {}) =>
      write(market.Accepts, { rfp: strongRef(rfp), bid: strongRef(bidOn(rfp)!), ...fields }),
    release: async (receipt: market.Ref) =>
      write(market.Events, {
        receipt: strongRef(receipt),
        payload: strongRef(await write(market.VmDeletes, { reason: 'released' })),
      }),
  };
}

const own = (nsid: string, rkey: string) => pds.records.get(`at://${BIDDER}/${nsid}/${rkey}`);
const bidOn = (rfp: market.Ref) => own(NSID.bid, market.bidKey(BIDDER, rfp));
const receiptOf = (accept: market.Ref) => own(NSID.receipt, market.receiptKey(accept));
const endOf = (receipt: market.Ref) => own(NSID.event, market.eventKeys('terminated', receipt.uri).event);
const callsOf = (name: string) => pds.calls.filter((call) => call === name).length;

async function until<T>(value: () => T): Promise<NonNullable<T>> {
  if (!(await pollUntil(() => Boolean(value()), { timeoutMs: 8_000, intervalMs: 5 })))
    throw new Error(
      `${value} did not come true. The log:\n${running.at(-1)?.state.logged.slice(-10).join('')}`,
    );
  return value()!;
}
const hinted = <T>(value: () => T) => (pds.hint(), until(value));

/** Starts a bidder, and waits until it has read the repository at its start and after the stream's first gap. */
async function startSettled(settings?: object) {
  const before = callsOf('getRepo');
  const bidder = startBidder(settings);
  await until(() => bidder.has('Following a stream') && callsOf('getRepo') >= before + 2);
  return bidder;
}

/** Once this RFP has its bid, the bidder has seen everything that the tenant wrote before it. */
async function untilCaughtUp() {
  const rfp = await requester().ask();
  await hinted(() => bidOn(rfp));
}

describe('a bidder that takes no calls', () => {
  it('carries a contract from bid to release, and names no address', async () => {
    const [tenant] = [requester(), await startSettled()];
    const rfp = await tenant.ask();
    const bid = await hinted(() => bidOn(rfp));
    expect(pds.records.get(bid.value.config.uri)!.value).toMatchObject({
      issuer_uri: BIDDER,
      actx: 'b'.repeat(24),
    });
    const accept = await tenant.accept(rfp);
    const receipt = (await hinted(() => guests.size === 1 && receiptOf(accept))) as market.Stored<any>;
    expect([bid.value.submitAccept, receipt.value.submitEvent]).toEqual([undefined, undefined]);
    await tenant.release(receipt);
    await hinted(() => endOf(receipt));
    expect([guests.size, boots]).toEqual([0, 1]);
  });

  it.each([
    ['serves diffs', {}],
    ['can only list records', { getRepo: 501 }],
  ])('finds what the stream skipped, on a PDS that %s', async (_, refuses) => {
    pds.refuses = refuses;
    const [tenant] = [requester(), await startSettled()];
    const skipped = await tenant.ask();
    aheadMs += 60_000;
    await until(() => bidOn(skipped));
    const duringGap = await tenant.ask();
    pds.stream.clients.forEach((client) => client.terminate());
    await until(() => bidOn(duringGap));
    expect(pds.of(BIDDER, NSID.bid)).toHaveLength(2);
  });

  it('resumes from its cursor, and answers nothing twice', async () => {
    const first = await startSettled();
    await untilCaughtUp();
    await until(() => first.has('Bid on an RFP'));
    aheadMs += 10_000;
    const file = join(stateDir, 'following.json');
    const rev = ((await (await fetch(`${pds.url}/xrpc/getLatestCommit?did=${TENANT}`)).json()) as any).rev;
    await until(() => ((aheadMs += 1_000), readFileSync(file, 'utf8').includes(rev)));
    first.kill();
    const second = await startSettled();
    await untilCaughtUp();
    await until(() => second.has('Bid on an RFP'));
    expect(pds.cursors).toEqual([null, '1']);
    expect(second.state.logged.filter((line) => line.includes('Bid on an RFP'))).toHaveLength(1);
  });

  it('reads little, and writes nothing, for a flood of forged and foreign hints', async () => {
    await startSettled();
    const foreign = await requester(STRANGER).ask();
    pds.calls.length = 0;
    for (let count = 0; count < 5_000; count++)
      pds.hint(count % 2 ? TENANT : STRANGER, market.parseAtUri(foreign.uri).rkey);
    await untilCaughtUp();
    expect(pds.of(BIDDER, NSID.bid)).toHaveLength(1);
    expect(callsOf('getRepo')).toBeLessThan(READ_BURST + 100);
    expect(callsOf('getRecord')).toBeLessThan(10);
  });

  it('bids on no RFP that is forged, closed, or has policies', async () => {
    const [tenant, bidder] = [requester(), await startSettled()];
    const good = await tenant.ask({ policies: [] });
    await tenant.self.create(market.Rfps, 'altered', { ...good.value, domain: 'other' });
    await tenant.ask({ payload: strongRef((await requester(STRANGER).ask()).value.payload) });
    await tenant.ask({ createdAt: new Date(Date.now() - 601_000).toISOString() });
    await tenant.ask({ createdAt: undefined });
    await tenant.ask({ policies: [strongRef(good)] });
    await tenant.ask({ policy: strongRef(good) });
    const count = (text: string) => bidder.state.logged.filter((line) => line.includes(text)).length;
    await hinted(() => count('has policies') === 2 && count('A record was refused') === 2 && bidOn(good));
    expect(pds.of(BIDDER, NSID.bid)).toHaveLength(1);
  });

  it("boots nothing for an accept that is late, withdrawn or another's, and ends nothing for another's release", async () => {
    const [tenant, stranger] = [requester(), requester(STRANGER)];
    const bidder = await startSettled({ serves: [TENANT, STRANGER] });
    const rfp = await tenant.ask();
    await hinted(() => bidOn(rfp));
    await tenant.accept(rfp, { createdAt: new Date(Date.now() - 301_000).toISOString() });
    await tenant.self.delete(market.Accepts, market.parseAtUri((await tenant.accept(rfp)).uri).rkey);
    await stranger.accept(rfp);
    pds.hint(STRANGER);
    await hinted(() => bidder.has('does not exist'));
    await untilCaughtUp();
    expect(boots).toBe(0);

    const accept = await tenant.accept(rfp);
    await stranger.release(await hinted(() => receiptOf(accept)));
    pds.hint(STRANGER);
    await until(() => bidder.has("Only the accept's author") && boots === 1);
    expect(guests.size).toBe(1);
  });

  it('has no more open bids than it has room for, and bids when room comes free', async () => {
    const [tenant] = [requester(), await startSettled({ capacity: { guests: 1 } })];
    const rfps = [await tenant.ask(), await tenant.ask(), await tenant.ask()];
    const bidCount = () => pds.of(BIDDER, NSID.bid).length;
    const lost = await hinted(() => rfps.find(bidOn));
    expect(bidCount()).toBe(1);
    await tenant.accept(lost, { bid: strongRef({ ...lost, uri: `at://${STRANGER}/${NSID.bid}/a` }) });
    const won = await hinted(() => rfps.find((rfp) => rfp !== lost && bidOn(rfp)));
    const accept = await tenant.accept(won);
    const receipt = await hinted(() => receiptOf(accept));
    expect(bidCount()).toBe(2);
    await tenant.release(receipt);
    await hinted(() => bidCount() === 3);
  });

  async function rent() {
    const tenant = requester();
    const rfp = await tenant.ask();
    await hinted(() => bidOn(rfp));
    const accept = await tenant.accept(rfp);
    return hinted(() => (guests.size > 0 ? receiptOf(accept) : undefined));
  }

  it('keeps no place for an RFP whose requester has stopped waiting', async () => {
    await startSettled({ capacity: { guests: 1 } });
    const old = await requester().ask({ createdAt: new Date(Date.now() - 41_000).toISOString() });
    await hinted(() => bidOn(old));
    await untilCaughtUp();
  });

  it('bids once a driver has room again, though no contract has ended', async () => {
    const bidder = await startSettled();
    await rent();
    bidder.state.isDriverFull = true;
    const rfp = await requester().ask();
    await hinted(() => bidder.has('it is full'));
    bidder.state.isDriverFull = false;
    await until(() => ((aheadMs += 100), bidOn(rfp)));
  });

  it('boots the guest although the first write of its receipt fails', async () => {
    const [tenant, bidder] = [requester(), await startSettled()];
    const rfp = await tenant.ask();
    await hinted(() => bidOn(rfp));
    await tenant.accept(rfp);
    pds.refuses = { putRecord: 503 };
    const writes = callsOf('putRecord');
    await hinted(() => callsOf('putRecord') > writes);
    pds.refuses = {};
    await until(() => bidder.store.all()[0]?.announced);
    expect([boots, guests.size]).toEqual([1, 1]);
  });

  it('confirms a release after its state folder was lost', async () => {
    const first = await startSettled();
    const receipt = await rent();
    await until(() => first.store.all()[0]?.announced);
    first.kill();
    for (const name of ['contracts', 'following.json']) rmSync(join(stateDir, name), { recursive: true });
    await requester().release(receipt);
    aheadMs += 3_600_000;
    startBidder();
    await until(() => endOf(receipt));
    expect([boots, guests.size]).toEqual([1, 0]);
  });

  it("follows an operator's new agent", async () => {
    const bidder = startBidder({ serves: [STRANGER], servesAgentsOf: [OPERATOR] });
    await until(() => bidder.has('"agents":0') && bidder.has('Following a stream'));
    for (const collection of [market.Endorsements, market.Associations])
      await requester(OPERATOR).write(collection, { agent: TENANT }, TENANT);
    pds.hint(OPERATOR);
    await untilCaughtUp();
  });

  it('retries a release while the PDS refuses to read it, also for an account that it no longer serves', async () => {
    const [tenant, first] = [requester(), await startSettled()];
    const rfp = await tenant.ask();
    await hinted(() => bidOn(rfp));
    const accept = await tenant.accept(rfp);
    await hinted(() => first.store.all()[0]?.announced);
    first.kill();
    await tenant.release(receiptOf(accept)!);
    pds.refuses = { getRecord: 400 };
    const second = startBidder({ serves: [STRANGER] });
    await until(() => second.has('Answering a record failed'));
    pds.refuses = {};
    aheadMs += 60_000;
    await until(() => endOf(receiptOf(accept)!));
    expect(guests.size).toBe(0);
  });

  it('lists the records only if diffs keep failing', async () => {
    const [rfp, bidder] = [await requester().ask(), startBidder()];
    pds.refuses = { getRepo: 503 };
    await until(() => bidder.has('status 503'));
    expect(callsOf('listRecords')).toBe(0);
    await until(() => ((aheadMs += 100), bidOn(rfp)));
  });

  it('does not call a PDS again that asked it to wait', async () => {
    const bidder = await startSettled();
    pds.refuses = { getRepo: 429 };
    pds.calls.length = 0;
    await hinted(() => bidder.has('asked us to wait'));
    aheadMs += 30_000;
    await hinted(() => bidder.state.logged.filter((line) => line.includes('asked us to wait')).length > 1);
    expect(pds.calls).toEqual(['getRepo']);
  });

  // The key binding, the bid's three records, the receipt, the boot, two records of its address, the guest's end, and two records of that.
  it.each(Array.from({ length: 11 }, (_, index) => index + 1))(
    'leaves one guest or none if it is killed after step %d',
    async (step) => {
      const tenant = requester();
      const first = startBidder({}, step);
      const reached = async <T>(value: () => T) => {
        await until(() => pds.stream.clients.size > 0 || first.state.isDead);
        await hinted(() => first.state.isDead || value());
        if (first.state.isDead && running.length === 1) await startSettled();
        return hinted(value);
      };
      const rfp = await tenant.ask();
      await reached(() => bidOn(rfp));
      const accept = await tenant.accept(rfp);
      const receipt = await reached(() => receiptOf(accept));
      await reached(() => endOf(receipt) ?? running.at(-1)!.store.all()[0]?.announced);
      expect(guests.size).toBe(endOf(receipt) ? 0 : 1);
      await tenant.release(receipt);
      await reached(() => endOf(receipt) && running.at(-1)!.store.all().length === 0);
      await untilCaughtUp();
      expect([running.length, guests.size, pds.of(BIDDER, NSID.receipt).length]).toEqual([2, 0, 1]);
      // Killed between its receipt and its boot, it reports the guest as ended, and never boots it.
      expect(boots).toBe(step === 5 ? 0 : 1);
    },
  );

  it('makes one call a minute for an idle account, also with 200 contracts', async () => {
    const store = new ContractStore(stateDir);
    const ref = (nsid: string, did: string, index: number) => ({
      uri: `at://${did}/${nsid}/${index}`,
      cid: 'cid',
    });
    for (let index = 0; index < 200; index++) {
      const value = { rfp: ref(NSID.rfp, TENANT, index), bid: ref(NSID.bid, BIDDER, index) };
      guests.add(String(index));
      store.save({
        ...{
          id: String(index),
          accept: { ...ref(NSID.accept, TENANT, index), value },
          vm: ref(NSID.vm, TENANT, index),
        },
        ...{ role: 'node', address: '', loginHash: '', size: { cpus: 1, memoryMiB: 64 }, dialect: 'go' },
        ...{ expiresAt: '2999-01-01T00:00:00Z', receipt: ref(NSID.receipt, BIDDER, index), announced: true },
      } as any);
    }
    const bidder = await startSettled({ capacity: { guests: 253 } });
    pds.calls.length = 0;
    for (let minute = 1; minute <= 10; minute++) {
      for (let part = 0; part < 4; part++) {
        aheadMs += 15_000;
        const { ticks } = bidder.state;
        await until(() => bidder.state.ticks > ticks);
      }
      await until(() => pds.calls.length >= minute);
    }
    expect(pds.calls).toEqual(Array(10).fill('getRepo'));
    expect(bidder.store.all()).toHaveLength(200);
  });
});
