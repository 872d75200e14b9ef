import { EbbtideError, upgradeObstacle, versionOf, type Cluster } from '@ebbtide/sdk';

export function notOffered(version: string, offered: readonly string[]): EbbtideError {
  return new EbbtideError(
    'invalid',
    `The version must be one that this installation offers (${offered.join(', ')}), not ${version}.`,
  );
}

/** Throws unless the cluster's spec may ask for this version now. */
export function checkVersionChange(cluster: Cluster, to: string, offered: readonly string[]): void {
  const { metadata, spec, status } = cluster;
  const refuse = (why: string): never => {
    throw new EbbtideError('conflict', `Cluster ${metadata.name} ${why}`);
  };
  if (status.upgrade && status.upgrade.step !== 'Failed') {
    if (status.upgrade.to === to) return;
    refuse(`is being upgraded to ${status.upgrade.to}. Wait until that is over.`);
  }
  const from = versionOf(cluster);
  if (to === from) return;
  const obstacle = upgradeObstacle(from, to);
  if (obstacle) throw new EbbtideError('invalid', obstacle);
  if (!offered.includes(to)) throw notOffered(to, offered);
  if (!spec.running)
    refuse(`is off. Switch it on with \`ebb cluster up ${metadata.name}\`, then upgrade it.`);
  // Before the first start, only the spec records which version wrote the cluster's data, so the spec must not change.
  if (!status.version) refuse('has not started yet. Upgrade it once it is Ready.');
}
