import type { JsonAnswer } from '@ebbtide/guarded-http';
import { NSID, parseAtUri, type Ref, type Stored } from '@ebbtide/market';
import { checkAccept, noteRequest } from '../checks/bids';
import { world } from '../world';
import type { Bidder } from './bidder';
import { Stream } from './stream';

export const ok = (body: object): JsonAnswer => ({ status: 200, body });
export const refusal = (status: number, error: string): JsonAnswer => ({ status, body: { error } });

/** The directory of DIDs, every account's repository, and the way to each bidder. */
export class Market {
  readonly bidders: Bidder[] = [];
  readonly stream = new Stream();
  /** By host: how many calls it has had. */
  readonly calls = new Map<string, number>();
  private readonly records = new Map<string, Stored<any>>();
  private written = 0;

  put(did: string, nsid: string, rkey: string, value: object): Ref {
    const ref = { uri: `at://${did}/${nsid}/${rkey}`, cid: `cid${++this.written}` };
    this.records.set(ref.uri, { ...ref, value });
    if (nsid === NSID.rfp) noteRequest(ref);
    if (nsid === NSID.accept) checkAccept(value as { rfp: Ref; bid: Ref });
    this.stream.announce(ref);
    return ref;
  }

  get(uri: string): Stored<any> | undefined {
    return this.records.get(uri);
  }

  receiptsFor(acceptUri: string): Stored<any>[] {
    return [...this.records.values()].filter(
      ({ uri, value }) => parseAtUri(uri).nsid === NSID.receipt && value.accept.uri === acceptUri,
    );
  }

  async serve(url: URL, body: any): Promise<JsonAnswer> {
    this.calls.set(url.host, (this.calls.get(url.host) ?? 0) + 1);
    if (!body && world.faults.strikes('failed read', url.host))
      return refusal(world.random.pick([500, 502, 503]), 'InternalServerError');
    if (url.host === 'plc.test') return ok(this.documentOf(url.pathname.slice(1)));
    if (url.pathname === '/.well-known/keys') return ok({ keys: [] });
    const procedure = url.pathname.split('.').at(-1)!;
    const bidder = this.bidders.find(({ host }) => host === url.host);
    return bidder
      ? bidder.serve(procedure, body)
      : this.servePds(procedure, body ?? Object.fromEntries(url.searchParams));
  }

  private documentOf(id: string): object {
    const bidder = this.bidders.find(({ did }) => did === id);
    return {
      id,
      verificationMethod: bidder
        ? [{ id: '#market', type: 'Multikey', publicKeyMultibase: bidder.name }]
        : [],
      service: [{ id: '#atproto_pds', serviceEndpoint: `https://pds.${bidder?.host ?? 'owner.test'}` }],
    };
  }

  private servePds(
    procedure: string,
    { repo, collection, rkey, record, swapRecord, identifier }: any,
  ): JsonAnswer {
    const uri = `at://${repo}/${collection}/${rkey}`;
    const present = this.records.get(uri);
    switch (procedure) {
      case 'createSession':
        return ok({ did: identifier, accessJwt: '{}' });
      case 'getServiceAuth':
        return ok({ token: '{}' });
      case 'getRecord':
        return present ? ok(present) : refusal(400, 'RecordNotFound');
      case 'listRecords': {
        const isListed = ({ did, nsid }: ReturnType<typeof parseAtUri>): boolean =>
          did === repo && nsid === collection;
        return ok({
          records: [...this.records.values()].filter((each) => isListed(parseAtUri(each.uri))).reverse(),
        });
      }
      case 'putRecord':
        return present && swapRecord === null
          ? refusal(400, 'InvalidSwap')
          : ok(this.put(repo, collection, rkey, record));
      case 'deleteRecord':
        this.records.delete(uri);
        return ok({});
      default:
        throw new Error(`The simulated PDS has no ${procedure}.`);
    }
  }
}
