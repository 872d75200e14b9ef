import 'reflect-metadata';
import { createPrivateKey, createPublicKey, X509Certificate, type webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import { generateKeyPair, publicKeyOf } from './keys';

/** A certificate and its private key, as PEM. The names are those of Node's TLS options. */
export interface Credential {
  cert: string;
  key: string;
}

export interface Subject {
  /** Omit it if a server must not read it as a user name. */
  commonName?: string;
  /** Kubernetes reads these as groups. */
  organizations?: string[];
  /** Host names and addresses that the certificate serves. */
  hosts?: string[];
  usage: 'client' | 'server' | 'both';
}

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const HOUR_MS = 3_600_000;
const YEAR_MS = 8_760 * HOUR_MS;
/** A certificate is renewed at this age, when half of its lifetime is left. */
export const RENEWAL_AGE_MS = YEAR_MS / 2;
/** An authority is renewed with this much time left, so that it outlives the certificates that it signs. */
const AUTHORITY_MARGIN_MS = 3 * YEAR_MS;
const { clientAuth, serverAuth } = x509.ExtendedKeyUsage;
const USAGES = { client: [clientAuth], server: [serverAuth], both: [clientAuth, serverAuth] };

/** A new certificate authority, good for ten years. */
export function createAuthority(commonName: string): Promise<Credential> {
  return selfSigned(new x509.Name([{ CN: [commonName] }]), generateKeyPair().privateKey);
}

/**
 * Returns the authority unchanged or, near or past its expiry, a new certificate for the same name and key. Whoever
 * trusts the old certificate accepts what the new one signs, and vice versa.
 */
export async function renewedAuthority(authority: Credential): Promise<Credential> {
  const { notAfter, subjectName } = new x509.X509Certificate(authority.cert);
  const isFresh = notAfter.getTime() - Date.now() > AUTHORITY_MARGIN_MS;
  return isFresh ? authority : selfSigned(subjectName, authority.key);
}

/** Whether the key matches the certificate. False also if either can't be parsed. */
export function isPair({ cert, key }: Credential): boolean {
  try {
    return new X509Certificate(cert).checkPrivateKey(createPrivateKey(key));
  } catch {
    return false;
  }
}

async function selfSigned(name: x509.Name, privateKey: string): Promise<Credential> {
  const publicKey = publicKeyOf(privateKey);
  const certificate = await x509.X509CertificateGenerator.create({
    subject: name,
    issuer: name,
    ...validFor(10 * YEAR_MS),
    publicKey: spki(publicKey),
    signingKey: await signingKey(privateKey),
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(spki(publicKey)),
    ],
  });
  return { cert: `${certificate.toString('pem')}\n`, key: privateKey };
}

/** Issues a certificate for a key that its holder generated. */
export async function certify(
  authority: Credential,
  subject: Subject,
  publicKey: string,
  lifeMs = YEAR_MS,
): Promise<string> {
  const { commonName, organizations = [], hosts = [], usage } = subject;
  const issuer = new x509.X509Certificate(authority.cert);
  const names = hosts.map((value) => ({ type: isIP(value) ? ('ip' as const) : ('dns' as const), value }));
  const certificate = await x509.X509CertificateGenerator.create({
    subject: [...organizations.map((name) => ({ O: [name] })), ...(commonName ? [{ CN: [commonName] }] : [])],
    issuer: issuer.subjectName,
    ...validFor(lifeMs),
    publicKey: spki(publicKey),
    signingKey: await signingKey(authority.key),
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension(USAGES[usage]),
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
      ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
    ],
  });
  return `${certificate.toString('pem')}\n`;
}

/** A new key with its certificate. */
export async function issue(authority: Credential, subject: Subject): Promise<Credential> {
  const { publicKey, privateKey } = generateKeyPair();
  return { cert: await certify(authority, subject, publicKey), key: privateKey };
}

function validFor(ms: number): { notBefore: Date; notAfter: Date } {
  // TLS checks these dates against the wall clock, so no other clock is used. A guest's clock may be behind ours.
  return { notBefore: new Date(Date.now() - HOUR_MS), notAfter: new Date(Date.now() + ms) };
}

function spki(publicKey: string): x509.PublicKey {
  return new x509.PublicKey(createPublicKey(publicKey).export({ type: 'spki', format: 'der' }));
}

function signingKey(privateKey: string): Promise<webcrypto.CryptoKey> {
  const der = createPrivateKey(privateKey).export({ type: 'pkcs8', format: 'der' });
  return crypto.subtle.importKey('pkcs8', der, ALGORITHM, false, ['sign']);
}
