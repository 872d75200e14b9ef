import { formatDidKey, multibaseToBytes } from '@atproto/crypto';
import type { GuardedHttp } from '@ebbtide/guarded-http';
import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import { bodyOf, Invalid, parseAs } from './errors';

const didDocument = z.object({
  id: z.string(),
  alsoKnownAs: z.array(z.string()).default([]),
  verificationMethod: z
    .array(z.object({ id: z.string(), type: z.string(), publicKeyMultibase: z.string().optional() }))
    .default([]),
  service: z.array(z.object({ id: z.string(), serviceEndpoint: z.unknown() })).default([]),
});

export interface Identity {
  pds: string;
  aliases: string[];
  /** The did:key that signs the account's service tokens. */
  signingKey: string | undefined;
  /** Every did:key in the document. */
  keys: string[];
  /** URLs by fragment, such as `#pdr_temp_market`. */
  services: Map<string, string>;
}

/**
 * Resolves did:plc and did:web, and caches each answer for five minutes. It does not use `@atproto/identity`, which
 * reports a did:web whose server is failing as not found, and calls `localhost` without TLS.
 */
export class IdentityResolver {
  private readonly cache = new LRUCache<string, Identity>({
    max: 10_000,
    ttl: 300_000,
    ignoreFetchAbort: true,
    fetchMethod: (did) => this.fetch(did),
  });

  constructor(
    private readonly http: GuardedHttp,
    private readonly plcUrl: string,
  ) {}

  resolve(did: string, fresh?: 'fresh'): Promise<Identity> {
    if (!fresh) return this.cache.forceFetch(did);
    // Bypass `forceFetch`, which would drop the cached answer if this read failed.
    return this.fetch(did).then((identity) => (this.cache.set(did, identity), identity));
  }

  /** The base URL of an address that is either a URL or `did#service`. */
  async urlOf(address: string): Promise<string> {
    const [, did, fragment = ''] = /^(did:[^#]+)(#.+)$/.exec(address) ?? [];
    const url = did ? (await this.resolve(did)).services.get(fragment) : address;
    if (!url || !URL.canParse(url)) throw new Invalid(`${JSON.stringify(address)} leads to no URL`);
    return url;
  }

  private async fetch(did: string): Promise<Identity> {
    const answer = await this.http.json(this.documentUrl(did));
    const document = parseAs(didDocument, bodyOf(answer, `Resolving ${did}`), `The DID document of ${did}`);
    if (document.id !== did) throw new Invalid(`The DID document of ${did} is another DID's`);
    const fragment = (id: string): string => (id.startsWith(`${did}#`) ? id.slice(did.length) : id);
    // If two entries have the same id, the first one is used.
    const services = new Map<string, string>();
    for (const { id, serviceEndpoint } of document.service) {
      if (typeof serviceEndpoint === 'string' && URL.canParse(serviceEndpoint) && !services.has(fragment(id)))
        services.set(fragment(id), serviceEndpoint);
    }
    const keys = new Map<string, string>();
    for (const { id, type, publicKeyMultibase } of document.verificationMethod) {
      const key = publicKeyMultibase && didKeyOf(type, publicKeyMultibase);
      if (key && !keys.has(fragment(id))) keys.set(fragment(id), key);
    }
    const pds = services.get('#atproto_pds');
    if (!pds) throw new Invalid(`The DID document of ${did} names no PDS`);
    return {
      pds,
      aliases: document.alsoKnownAs,
      signingKey: keys.get('#atproto'),
      keys: [...keys.values()],
      services,
    };
  }

  private documentUrl(did: string): URL {
    if (/^did:plc:[a-z2-7]{24}$/.test(did)) return new URL(`/${did}`, this.plcUrl);
    const host = /^did:web:([a-z0-9.-]+(?:%3A\d+)?)$/.exec(did)?.[1];
    const url = host && URL.parse(`https://${decodeURIComponent(host)}/.well-known/did.json`);
    if (url) return url;
    throw new Invalid(`${JSON.stringify(did.slice(0, 256))} is not a did:plc or did:web`);
  }
}

/** Older documents name the curve in the type, and give the bare key. Undefined for a key that can't be read. */
function didKeyOf(type: string, multibase: string): string | undefined {
  const algorithm = {
    EcdsaSecp256k1VerificationKey2019: 'ES256K',
    EcdsaSecp256r1VerificationKey2019: 'ES256',
  }[type];
  try {
    return algorithm ? formatDidKey(algorithm, multibaseToBytes(multibase)) : `did:key:${multibase}`;
  } catch {
    return undefined;
  }
}
