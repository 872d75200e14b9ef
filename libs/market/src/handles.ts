import { Resolver } from 'node:dns/promises';
import * as z from 'zod';
import { Invalid } from './errors';
import { xrpcUrl, type MarketReader } from './reader';

const DNS_LIMITS = { timeout: 3_000, tries: 2 };
const resolvedAnswer = z.object({ did: z.string().max(2_048) });

export interface Person {
  did: string;
  /** Set only if the handle resolves to the DID, and the DID's document lists the handle. */
  handle?: string;
}

/** Resolves an atproto handle or a DID to an account, without using a cache. */
export class Handles {
  constructor(
    private readonly reader: MarketReader,
    /** A server that answers `resolveHandle`, in place of DNS and the handle's own host. */
    private readonly resolverUrl: string | undefined,
  ) {}

  async find(identifier: string): Promise<Person> {
    if (identifier.startsWith('did:')) {
      const handle = await this.claimedBy(identifier);
      const isTrue = handle && (await this.didOf(handle).catch(() => undefined)) === identifier;
      return { did: identifier, handle: isTrue ? handle : undefined };
    }
    const handle = identifier.toLowerCase();
    const did = await this.didOf(handle);
    if (!did) throw new Invalid(`No account has the handle ${handle}`);
    if ((await this.claimedBy(did)) !== handle)
      throw new Invalid(`The handle ${handle} leads to ${did}, whose DID document has another`);
    return { did, handle };
  }

  private async claimedBy(did: string): Promise<string | undefined> {
    const { aliases } = await this.reader.identities.resolve(did, 'fresh');
    const handle = aliases.find((alias) => alias.startsWith('at://'))?.slice('at://'.length);
    return handle && /^[-a-z0-9.]{3,253}$/i.test(handle) ? handle.toLowerCase() : undefined;
  }

  private async didOf(handle: string): Promise<string | undefined> {
    const { http } = this.reader;
    if (this.resolverUrl) {
      const answer = await http.json(
        xrpcUrl(this.resolverUrl, 'com.atproto.identity.resolveHandle', { handle }),
      );
      return resolvedAnswer.safeParse(answer.body).data?.did;
    }
    const records = await new Resolver(DNS_LIMITS).resolveTxt(`_atproto.${handle}`).catch(() => []);
    const named = records.map((parts) => parts.join('')).filter((text) => text.startsWith('did='));
    if (named.length === 1) return named[0]?.slice('did='.length);
    const response = await http.fetch(`https://${handle}/.well-known/atproto-did`);
    return /^did:\S{1,2044}$/.exec(response.ok ? (await response.text()).trim() : '')?.[0];
  }
}
