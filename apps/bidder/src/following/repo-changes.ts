import { setTimeout as sleep } from 'node:timers/promises';
import { RateLimit } from '@ebbtide/concurrency';
import { GuardedHttp, jsonAnswer } from '@ebbtide/guarded-http';
import { bodyOf, rateLimited, xrpcUrl, type MarketReader, type Stored } from '@ebbtide/market';
import { readRepoDiff, revSchema } from '@ebbtide/repo-stream';
import { LRUCache } from 'lru-cache';
import * as z from 'zod';

/** Under half of the 3,000 calls in five minutes that the reference PDS allows one address. */
export const READS_PER_SECOND = 4;
export const READ_BURST = 20;
const DIFF_LIMITS = { timeoutMs: 20_000, maxBytes: 8 * 2 ** 20 };
/** A listing may miss records, so it replaces a diff only if the diff's failure does not pass. */
const FAILURES_BEFORE_LISTING = 2;

const latestCommit = z.object({ rev: revSchema });

interface Query {
  did: string;
  pds: string;
  since: string;
  collections: readonly string[];
  /** How many reads in a row have failed. */
  failures: number;
}

/** Reads what has been written to a repository since a revision, from its PDS, at a limited rate for each PDS. */
export class RepoChanges {
  private readonly http: GuardedHttp;
  private readonly servers = new LRUCache<string, { reads: RateLimit; notBefore: number }>({ max: 10_000 });

  constructor(private readonly reader: MarketReader) {
    this.http = new GuardedHttp(reader.http.allowedRanges, DIFF_LIMITS);
  }

  /** Passes on each record, possibly also older ones, and resolves to the revision from which to read next. */
  async read(query: Query, onRecord: (record: Stored<unknown>) => void): Promise<string> {
    const { did, since } = query;
    const response = await this.fetchDiff(query);
    const diff = await response
      ?.bytes()
      .then((car) => readRepoDiff(car, query.collections))
      .catch(() => undefined);
    if (!diff) return this.list(query, onRecord);
    for (const record of diff.records)
      onRecord({
        uri: `at://${did}/${record.collection}/${record.rkey}`,
        cid: record.cid,
        value: record.read(),
      });
    return diff.rev ?? since;
  }

  /** Undefined if the PDS serves no diffs, or keeps failing to serve this one, for example because it is too large. */
  private async fetchDiff({ did, pds, since, failures }: Query): Promise<Response | undefined> {
    const { origin } = new URL(pds);
    const server = this.servers.get(origin) ?? {
      reads: new RateLimit(READS_PER_SECOND, (1_000 * READ_BURST) / READS_PER_SECOND, performance),
      notBefore: 0,
    };
    this.servers.set(origin, server);
    const { delayMs } = server.reads;
    server.reads.charge(1);
    if (delayMs > 0) await sleep(delayMs);
    if (this.reader.clock.now() < server.notBefore) throw rateLimited(origin, server.notBefore);
    const url = xrpcUrl(pds, 'com.atproto.sync.getRepo', { did, since });
    const response = await this.http
      .fetch(url, { redirect: 'manual' })
      .then((answer) => {
        if (answer.status < 500 || answer.status === 501) return answer;
        throw new Error(`${origin} answered with status ${answer.status}.`);
      })
      .catch((error: unknown) => {
        if (failures < FAILURES_BEFORE_LISTING) throw error;
        return undefined;
      });
    if (response?.status !== 429) return response?.ok ? response : undefined;
    server.notBefore = jsonAnswer(429, Object.fromEntries(response.headers), '').retryAt ?? 0;
    throw rateLimited(origin, server.notBefore);
  }

  private async list(
    { did, pds, since, collections }: Query,
    onRecord: (record: Stored<unknown>) => void,
  ): Promise<string> {
    // The revision is read first, so that a record that is written during the listing is read again next time.
    const answer = await this.reader.get(xrpcUrl(pds, 'com.atproto.sync.getLatestCommit', { did }));
    if (answer.retryAt) bodyOf(answer, `Reading the revision of ${did}`);
    const rev = latestCommit.safeParse(answer.body).data?.rev;
    if (rev === since) return since;
    for (const nsid of collections)
      for (const record of await this.reader.list(did, { nsid, schema: z.unknown() })) onRecord(record);
    return rev ?? since;
  }
}
