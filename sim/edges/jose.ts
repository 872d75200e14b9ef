// Stands for `jose`, which works on other threads and so in no fixed order. A token is its claims, as JSON.

export { unused as decodeJwt, unused as EncryptJWT } from './unused';

export const decodeProtectedHeader = JSON.parse;

export function createLocalJWKSet(): void {}

export async function jwtVerify(token: string, _: unknown, expected: { issuer: string; audience: string }) {
  const payload = JSON.parse(token);
  if (payload.iss !== expected.issuer || payload.aud !== expected.audience)
    throw new Error("it is another issuer's, or for another audience");
  return { payload };
}

export async function jwtDecrypt(sealed: string) {
  return { payload: JSON.parse(sealed) };
}
