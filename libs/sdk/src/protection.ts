import { EbbtideError } from './errors';
import type { Cluster } from './resources/cluster';
import { isDeleting } from './resources/predicates';

export function isProtected(cluster: Cluster): boolean {
  return cluster.spec.protected === true && !isDeleting(cluster);
}

export function protectionError({ metadata: { name } }: Cluster): EbbtideError {
  return new EbbtideError(
    'conflict',
    `Cluster ${name} is protected against deletion. Lift the protection with \`ebb cluster set ${name} --no-protect\`.`,
  );
}
