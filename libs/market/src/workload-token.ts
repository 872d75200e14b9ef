import type { GuardedHttp } from '@ebbtide/guarded-http';
import { createLocalJWKSet, decodeProtectedHeader, jwtVerify, type JSONWebKeySet } from 'jose';
import * as z from 'zod';
import { bodyOf, Invalid, parseAs } from './errors';

/** Throws `Invalid` for a token that is wrong, and another error if the issuer's keys can't be read. */
export async function verifyWorkloadToken(
  http: GuardedHttp,
  token: string,
  expected: { issuer: string; audience: string; subject: string },
): Promise<void> {
  const refuse = (cause: unknown): never => {
    throw new Invalid(`The workload token is refused: ${(cause as Error).message}`);
  };
  await Promise.resolve(token).then(decodeProtectedHeader).catch(refuse);
  const keys = await issuerKeys(http, expected.issuer.replace(/\/+$/, '')).catch((cause: unknown) => {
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
}

async function issuerKeys(http: GuardedHttp, issuer: string): Promise<JSONWebKeySet> {
  const what = `The keys of ${issuer}`;
  let answer = await http.json(`${issuer}/.well-known/keys`);
  if (answer.status === 404) {
    const discovery = bodyOf(await http.json(`${issuer}/.well-known/openid-configuration`), what);
    answer = await http.json(parseAs(z.object({ jwks_uri: z.url() }), discovery, what).jwks_uri);
  }
  return parseAs(
    z.object({ keys: z.array(z.looseObject({ kty: z.string() })).max(32) }),
    bodyOf(answer, what),
    what,
  );
}
