import type { Clock } from '@ebbtide/clock';
import type { GuardedHttp, JsonAnswer } from '@ebbtide/guarded-http';
import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import { signersOf } from './attestation';
import { bodyOf, Invalid, parseAs, rateLimited, XrpcError } from './errors';
import { IdentityResolver } from './identity';
import type { Endpoint } from './procedures';
import { keyBindingKey } from './record-keys';
import {
  authorOf,
  KeyBindings,
  parseAtUri,
  type Collection,
  type RecordValue,
  type Ref,
  type Stored,
} from './records';

const recordAnswer = z.object({ cid: z.string().max(256), value: z.unknown() });

const pageAnswer = z.object({
  records: z.array(recordAnswer.extend({ uri: z.string().max(2_048) })),
  cursor: z.string().optional(),
});
const MAX_PAGES = 5;
const PAGE_SIZE = 100;

export function xrpcUrl(base: string, nsid: string, query: Record<string, string> = {}): URL {
  const url = new URL(`${base.replace(/\/+$/, '')}/xrpc/${nsid}`);
  url.search = new URLSearchParams(query).toString();
  return url;
}

/**
 * Reads and validates any account's records, always from the author's PDS (the atproto server that stores its
 * repository).
 */
export class MarketReader {
  readonly identities: IdentityResolver;
  private readonly boundKeys = new LRUCache<string, true>({ max: 10_000, ttl: 300_000 });

  /** By origin: until when a server that answered 429 must not be called. */
  private readonly pauses = new LRUCache<string, number>({ max: 10_000 });

  /** By account: the check of its PDS that is under way, and the one that follows it. */
  private readonly repoChecks = new Map<string, { current: Promise<void>; next?: Promise<void> }>();

  constructor(
    readonly http: GuardedHttp,
    plcUrl: string,
    readonly clock: Clock,
  ) {
    this.identities = new IdentityResolver(http, plcUrl);
  }

  /** Undefined only if a PDS that holds the account's repository says that there is no such record. */
  async find<T>(did: string, { nsid, schema }: Collection<T>, rkey: string): Promise<Stored<T> | undefined> {
    const uri = `at://${did}/${nsid}/${rkey}`;
    const { pds } = await this.identities.resolve(did);
    const answer = await this.get(
      xrpcUrl(pds, 'com.atproto.repo.getRecord', { repo: did, collection: nsid, rkey }),
    );
    try {
      const { cid, value } = parseAs(recordAnswer, bodyOf(answer, `Reading ${uri}`), `The answer for ${uri}`);
      return { uri, cid, value: parseAs(schema, value, uri) };
    } catch (error) {
      if (!(error instanceof XrpcError) || error.error !== 'RecordNotFound') throw error;
      await this.requireRepo(did, pds);
      return undefined;
    }
  }

  /** An account's last 500 records in a collection, in the order of their keys. Malformed records are skipped. */
  async list<T>(did: string, { nsid, schema }: Collection<T>): Promise<Stored<T>[]> {
    const { pds } = await this.identities.resolve(did);
    const what = `Listing ${nsid} of ${did}`;
    const found: Stored<T>[] = [];
    let cursor: string | undefined;
    for (let page = 0; page < MAX_PAGES; page++) {
      const query = { repo: did, collection: nsid, limit: String(PAGE_SIZE), ...(cursor && { cursor }) };
      const url = xrpcUrl(pds, 'com.atproto.repo.listRecords', query);
      const answer = parseAs(pageAnswer, bodyOf(await this.get(url), what), what);
      for (const { uri, cid, value: raw } of answer.records.slice(0, PAGE_SIZE)) {
        const value = schema.safeParse(raw).data;
        if (value && uri.startsWith(`at://${did}/${nsid}/`)) found.push({ uri, cid, value });
      }
      cursor = answer.cursor;
      if (!cursor || answer.records.length === 0) break;
    }
    return found;
  }

  /** After a server answers 429, requests to it fail without being sent until the time that it gave. */
  async get(url: URL): Promise<JsonAnswer> {
    const notBefore = this.pauses.get(url.origin) ?? 0;
    if (this.clock.now() < notBefore) throw rateLimited(url.origin, notBefore);
    const answer = await this.http.json(url);
    if (answer.retryAt) this.pauses.set(url.origin, answer.retryAt);
    return answer;
  }

  /** Reads exactly the version of a record that a reference names. */
  async follow<T>(ref: Ref, collection: Collection<T>): Promise<Stored<T>> {
    const { did, nsid, rkey } = parseAtUri(ref.uri);
    if (nsid !== collection.nsid) throw new Invalid(`${ref.uri} is not a ${collection.nsid}`);
    const record = await this.find(did, collection, rkey);
    if (!record) throw new Invalid(`${ref.uri} does not exist`);
    if (record.cid !== ref.cid) throw new Invalid(`${ref.uri} is not the version that was named`);
    return record;
  }

  async followSigned<T extends RecordValue>(
    ref: Ref,
    collection: Collection<T>,
    dialect?: Endpoint['dialect'],
  ): Promise<Stored<T>> {
    return this.verified(await this.follow(ref, collection), dialect);
  }

  /**
   * Returns the record if it is signed by a key that is bound to its author, and throws otherwise. The Deno dialect
   * binds no keys, so there the proof of authorship is that the record was read from its author's PDS.
   */
  async verified<T extends RecordValue>(
    record: Stored<T>,
    dialect: Endpoint['dialect'] = 'go',
  ): Promise<Stored<T>> {
    const author = authorOf(record);
    const signers = await signersOf(record.value, author);
    if (signers.length === 0) throw new Invalid(`${record.uri} has no valid signature`);
    if (dialect === 'deno') return record;
    for (const key of signers) if (await this.isBound(key, author)) return record;
    throw new Invalid(`${record.uri} is signed by a key that is not bound to its author`);
  }

  /** Resolves after a `checkRepo` that starts now or later. Callers that wait at the same time share one check. */
  private requireRepo(did: string, pds: string): Promise<void> {
    const key = `${did} ${pds}`;
    const checks = this.repoChecks.get(key);
    if (checks)
      return (checks.next ??= checks.current.catch(() => undefined).then(() => this.requireRepo(did, pds)));
    const current = this.checkRepo(did, pds).finally(() => this.repoChecks.delete(key));
    this.repoChecks.set(key, { current });
    return current;
  }

  /**
   * Confirms that the PDS still hosts the repository. For a moved or deactivated account, a PDS forwards `getRecord` to
   * its AppView (an index), which reports every market record as absent. It never forwards `listRecords`.
   */
  private async checkRepo(did: string, pds: string): Promise<void> {
    const query = { repo: did, collection: KeyBindings.nsid, limit: '1' };
    const answer = await this.get(xrpcUrl(pds, 'com.atproto.repo.listRecords', query));
    if (answer.status !== 400) return void bodyOf(answer, `Listing the repository of ${did}`);
    await this.identities.resolve(did, 'fresh').catch(() => undefined);
    throw new XrpcError(503, 'RepoNotFound', `${pds} does not serve the repository of ${did}.`);
  }

  private async isBound(key: string, did: string): Promise<boolean> {
    const rkey = keyBindingKey(did, key);
    if (this.boundKeys.has(rkey) || (await this.identities.resolve(did)).keys.includes(key)) return true;
    const binding = await this.find(did, KeyBindings, rkey);
    if (binding?.value.keyId !== key || binding.value.challenge !== did) return false;
    this.boundKeys.set(rkey, true);
    return true;
  }
}
