import type { Domain } from '@ebbtide/sdk';
import { StoredSecret } from './stored-secrets';

export const CERTIFICATE_SOURCES = ['tenant', 'acme'] as const;
export type CertificateSource = (typeof CERTIFICATE_SOURCES)[number];

/** The Secret with a Domain's certificate. It is in the account's namespace, whose Secrets the gateway may read. */
export function certificateSecret(
  { metadata, spec }: { metadata: { name: string }; spec: Pick<Domain['spec'], 'cluster'> },
  source: CertificateSource,
): StoredSecret<{ cert: string; key: string }> {
  return new StoredSecret(spec.cluster.namespace, `tls-${source}-${metadata.name}`, 'domain-certificate');
}
