import { verifySignature } from '@atproto/crypto';
import { ExpiringMap, type Clock } from '@ebbtide/clock';
import { decodeJwt, decodeProtectedHeader } from 'jose';
import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import { parseAs, XrpcError } from './errors';
import type { Identity, IdentityResolver } from './identity';
import type { Endpoint, Procedure } from './procedures';
import { authorOf } from './records';

const claimsSchema = z.object({ iss: z.string(), aud: z.string(), lxm: z.string(), exp: z.number() });
/** The specification announces a more specific `typ` than `JWT`, so only the types of other kinds of token are refused. */
const headerSchema = z.object({
  alg: z.enum(['ES256K', 'ES256']),
  typ: z
    .string()
    .regex(/^(?!(at|refresh|dpop)\+jwt$)/i)
    .optional(),
  kid: z.string().endsWith('#atproto').optional(),
});
const MAX_LIFETIME_MS = 3_600_000;
/** A token is remembered this long past its expiry, in case its check was slow or the clock is set back. */
const REPLAY_MARGIN_MS = 600_000;

export interface Server {
  url: string;
  /** Whether a call addressed to this DID is for us. */
  answersFor(did: string): boolean;
  /**
   * Whether to serve this caller. It is asked before the caller's DID is resolved, so the server controls what an
   * unknown caller can make it fetch.
   */
  dealsWith(did: string, nsid: string): boolean | Promise<boolean>;
}

export interface VerifiedCall<In> {
  input: In;
  /** Inferred from how the token's audience names this server. */
  dialect: Endpoint['dialect'];
}

/** Checks the calls that come in from peers. */
export class CallVerifier {
  private readonly spent: ExpiringMap<true>;
  /** Limits fresh DID look-ups, so that forged tokens can't flood the directory. */
  private readonly refreshed = new LRUCache<string, Promise<Identity>>({ max: 10_000, ttl: 30_000 });

  constructor(
    private readonly identities: IdentityResolver,
    private readonly server: Server,
    private readonly clock: Clock,
  ) {
    this.spent = new ExpiringMap(clock, 100_000);
  }

  /** Authenticates a call, and checks that the caller is the author of the record that the call names. */
  async verify<In>(
    { nsid, ...procedure }: Procedure<In, unknown>,
    authorization: string | undefined,
    body: unknown,
  ): Promise<VerifiedCall<In>> {
    const token = /^Bearer (\S+)$/i.exec(authorization ?? '')?.[1] ?? '';
    const { iss, aud, lxm, exp } = claimsOf(token);
    const { alg } = headerOf(token);
    const left = exp * 1_000 - this.clock.now();
    if (lxm !== nsid) throw unauthorized(`The token's lxm must be ${nsid}.`);
    const dialect = this.dialectOf(aud);
    if (!dialect) throw unauthorized("The token's aud must name this server.");
    if (left <= 0 || left > MAX_LIFETIME_MS)
      throw unauthorized("The token's exp must lie within the next hour.");
    if (!(await this.server.dealsWith(iss, nsid)))
      throw new XrpcError(403, 'Forbidden', 'This server does not deal with that account.');
    const cut = token.lastIndexOf('.');
    const signed = token.slice(0, cut);
    if (!(await this.isSignedBy(iss, alg, signed, token.slice(cut + 1))))
      throw unauthorized("The token is not signed by its issuer's key.");
    // Keyed by the signed part of the token, because the same signature can be encoded in several ways.
    if (this.spent.get(signed)) throw unauthorized('The token was used before. Each call needs its own.');
    this.spent.set(signed, true, left + REPLAY_MARGIN_MS);
    const input = parseAs(procedure.input, body, 'The body');
    if (authorOf({ uri: procedure.subject(input) }) !== iss)
      throw new XrpcError(403, 'Forbidden', "The token's iss must be the author of the record.");
    return { input, dialect };
  }

  /** Retries with a fresh DID document, because an account gets a new key when it moves to another PDS. */
  private async isSignedBy(did: string, jwtAlg: string, text: string, base64url: string): Promise<boolean> {
    const signature = new Uint8Array(Buffer.from(base64url, 'base64url'));
    const fits = async ({ signingKey = '' }: Identity): Promise<boolean> => {
      const options = { jwtAlg, allowMalleableSig: true };
      // It throws at once, and does not reject, if there is no key or the key is of another algorithm.
      try {
        return await verifySignature(signingKey, new TextEncoder().encode(text), signature, options);
      } catch {
        return false;
      }
    };
    if (await fits(await this.identities.resolve(did))) return true;
    const latest = this.refreshed.get(did) ?? this.identities.resolve(did, 'fresh');
    if (!this.refreshed.has(did)) this.refreshed.set(did, latest);
    return latest.then(fits, () => false);
  }

  /** Undefined if the audience is not this server. */
  private dialectOf(audience: string): Endpoint['dialect'] | undefined {
    const did = audience.replace(/#pdr_temp_(market|compute_event)$/, '');
    const namesHost = did.replace('%3A', ':') === `did:web:${new URL(this.server.url).host}`;
    if (!this.server.answersFor(did)) return namesHost ? 'deno' : undefined;
    // If the account's DID is the did:web of this host, only the fragment that the Go dialect adds distinguishes the
    // dialects.
    return namesHost && did === audience ? 'deno' : 'go';
  }
}

function claimsOf(token: string): z.infer<typeof claimsSchema> {
  try {
    return claimsSchema.parse(decodeJwt(token));
  } catch {
    throw unauthorized(
      'Authorization must be "Bearer" and an atproto service token with iss, aud, lxm and exp.',
    );
  }
}

function headerOf(token: string): z.infer<typeof headerSchema> {
  try {
    return headerSchema.parse(decodeProtectedHeader(token));
  } catch {
    throw unauthorized(
      "The token's header must be a service token's: alg ES256K or ES256, typ JWT, and no kid other than #atproto.",
    );
  }
}

function unauthorized(message: string): XrpcError {
  return new XrpcError(401, 'Unauthorized', message);
}
