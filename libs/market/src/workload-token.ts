import { formatDidKey, parseDidKey } from '@atproto/crypto';
import type { GuardedHttp } from '@ebbtide/guarded-http';
import { createLocalJWKSet, decodeProtectedHeader, jwtVerify, type JSONWebKeySet, type JWK } from 'jose';
import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import { bodyOf, Invalid, parseAs } from './errors';
import type { Participant } from './participant';
import type { MarketReader } from './reader';
import { keyBindingKey } from './record-keys';
import { KeyBindings } from './records';

/** Marks a bound key as one that signs workload tokens, and not records. */
const ISSUER_SERVICE = 'workload_issuer';
const MAX_KEYS = 32;
const BOUND_KEYS_MS = 5_000;

interface KeyListing {
  at: number;
  keys: Promise<JSONWebKeySet>;
}

/** By issuer. Each reader has its own, because readers may resolve DIDs differently. */
const keyListings = new WeakMap<MarketReader, LRUCache<string, KeyListing>>();

/** The did:key of a P-256 key. A token whose issuer is a DID has it as its `kid`. */
export function issuerKeyId({ x = '', y = '' }: JWK): string {
  const point = [Buffer.of(4), Buffer.from(x, 'base64url'), Buffer.from(y, 'base64url')];
  return formatDidKey('ES256', Buffer.concat(point));
}

/** Publishes the key in the bidder's repository, so that its tokens can be verified without calling the bidder. */
export async function bindIssuerKey(bidder: Participant, key: JWK): Promise<void> {
  const keyId = issuerKeyId(key);
  const binding = { keyId, challenge: bidder.did, service: ISSUER_SERVICE };
  await bidder.create(KeyBindings, keyBindingKey(bidder.did, keyId), binding);
}

/**
 * The issuer is a URL that serves its keys, or a DID whose repository binds them. Throws `Invalid` for a token that is
 * wrong, and another error if the issuer's keys can't be read.
 */
export async function verifyWorkloadToken(
  reader: MarketReader,
  token: string,
  expected: { issuer: string; audience: string; subject: string },
): Promise<{ issuedAt: number | undefined }> {
  const refuse = (cause: unknown): never => {
    throw new Invalid(`The workload token is refused: ${(cause as Error).message}`);
  };
  await Promise.resolve(token).then(decodeProtectedHeader).catch(refuse);
  const reading = expected.issuer.startsWith('did:')
    ? boundKeys(reader, expected.issuer)
    : servedKeys(reader.http, expected.issuer.replace(/\/+$/, ''));
  const keys = await reading.catch((cause: unknown) => {
    // A malformed answer from the issuer says nothing about the token.
    throw cause instanceof Invalid ? new Error(cause.message, { cause }) : cause;
  });
  const { payload } = await jwtVerify(token, createLocalJWKSet(keys), {
    algorithms: ['RS256', 'PS256', 'ES256'],
    issuer: expected.issuer,
    audience: expected.audience,
    requiredClaims: ['exp'],
    clockTolerance: 30,
  }).catch(refuse);
  if ((payload['wid_sub'] ?? payload.sub) !== expected.subject)
    refuse(new Error("its subject is not this contract's"));
  return { issuedAt: payload.iat && payload.iat * 1_000 };
}

/**
 * The keys that the issuer binds. Anyone can present a token, so they are listed whatever key it names, and the answer
 * or the failure is kept briefly. Otherwise made-up tokens could use up the rate limit of the issuer's PDS.
 */
function boundKeys(reader: MarketReader, issuer: string): Promise<JSONWebKeySet> {
  const listings = keyListings.get(reader) ?? new LRUCache<string, KeyListing>({ max: 1_000 });
  keyListings.set(reader, listings);
  const [last, now] = [listings.get(issuer), reader.clock.now()];
  if (last && Math.abs(now - last.at) < BOUND_KEYS_MS) return last.keys;
  const keys = reader.list(issuer, KeyBindings).then((bindings) => ({
    keys: bindings
      .filter(({ value }) => value.challenge === issuer && value['service'] === ISSUER_SERVICE)
      .slice(0, MAX_KEYS)
      .flatMap(({ value }) => publicKeyOf(value.keyId) ?? []),
  }));
  listings.set(issuer, { at: now, keys });
  return keys;
}

/** Undefined unless the text is the did:key of a P-256 key, which has 57 characters. */
function publicKeyOf(kid: string): JWK | undefined {
  if (!/^did:key:zDn\w{46}$/.test(kid)) return undefined;
  try {
    const point = Buffer.from(parseDidKey(kid).keyBytes);
    return {
      kid,
      kty: 'EC',
      crv: 'P-256',
      x: point.toString('base64url', 1, 33),
      y: point.toString('base64url', 33),
    };
  } catch {
    return undefined;
  }
}

async function servedKeys(http: GuardedHttp, issuer: string): Promise<JSONWebKeySet> {
  const what = `The keys of ${issuer}`;
  let answer = await http.json(`${issuer}/.well-known/keys`);
  if (answer.status === 404) {
    const discovery = bodyOf(await http.json(`${issuer}/.well-known/openid-configuration`), what);
    answer = await http.json(parseAs(z.object({ jwks_uri: z.url() }), discovery, what).jwks_uri);
  }
  return parseAs(
    z.object({ keys: z.array(z.looseObject({ kty: z.string() })).max(MAX_KEYS) }),
    bodyOf(answer, what),
    what,
  );
}
