import { CATALOGUE, imageOf, releaseOf } from '@ebbtide/toolchain';

/** The chart's part of the catalogue of outside programs. Images are keyed by the names of their values. */
export function chartCatalogue(): object {
  const { url, checksum } = releaseOf('external-secrets');
  if (!checksum?.startsWith('sha256:'))
    throw new Error("The catalogue must have a SHA-256 hash of ESO's CRDs.");
  return {
    versions: Object.fromEntries(
      Object.entries(CATALOGUE.minors).map(([minor, { version }]) => [minor, `v${version}`]),
    ),
    images: {
      nats: imageOf('nats'),
      etcd: imageOf('etcd'),
      vault: imageOf('vault'),
      externalSecrets: imageOf('external-secrets'),
    },
    esoBundleUrl: `${url}#${checksum.replace(':', '=')}`,
  };
}
