import { X509Certificate } from 'node:crypto';
import { getCACertificates } from 'node:tls';
import { readCertificate, renewAt, type AcmeFailure, type Certificate } from '@ebbtide/acme';
import { StoredSecret } from '@ebbtide/hosting';

export const CERTIFICATE_SECRET = 'gateway-certificate';

/** An empty field means the same as an absent one. */
export interface Stored {
  accountKey: string;
  /** The host that this installation has given to ACME. */
  host: string;
  cert?: string;
  key?: string;
  /** The directory URL of the server that issued `cert`. */
  directory?: string;
  /** The certificate with which every replica answers the current TLS-ALPN-01 challenge. */
  challengeCert?: string;
  challengeKey?: string;
  /** The last order, if it failed: an `AcmeFailure` and its `Order`, as JSON. */
  failure?: string;
}

export interface Order {
  host: string;
  directory: string;
}

export function gatewayCertificateSecret(namespace: string): StoredSecret<Stored> {
  return new StoredSecret(namespace, CERTIFICATE_SECRET, CERTIFICATE_SECRET);
}

/** The stored certificate if it is for this host, even if it has expired. */
export function certificateIn({ cert, key }: Stored, host: string): Certificate | undefined {
  const certificate = cert && key ? readCertificate({ cert, key }, host, 0) : undefined;
  return typeof certificate === 'object' ? certificate : undefined;
}

/** A failure is forgotten when the operator changes the host or the server, so that the change is tried at once. */
export function failureIn({ failure }: Stored, { host, directory }: Order): AcmeFailure | undefined {
  const last = failure ? (JSON.parse(failure) as AcmeFailure & Order) : undefined;
  return last?.host === host && last.directory === directory ? last : undefined;
}

export function orderAt(stored: Stored, order: Order): number {
  const certificate = stored.directory === order.directory && certificateIn(stored, order.host);
  const failure = failureIn(stored, order);
  return Math.max(certificate ? renewAt(certificate.summary) : 0, failure ? Date.parse(failure.retryAt) : 0);
}

/** Whether a CA that Node trusts signed the chain. One from a staging server is valid, but no PDS accepts it. */
export function isPubliclyTrusted(chain: string): boolean {
  const certificates = (chain.match(/-----BEGIN CERTIFICATE[^]+?END CERTIFICATE-----/g) ?? []).map(
    (pem) => new X509Certificate(pem),
  );
  return getCACertificates()
    .map((pem) => new X509Certificate(pem))
    .some((root) => certificates.some((each) => each.checkIssued(root) && each.verify(root.publicKey)));
}
