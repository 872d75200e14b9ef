import { checkVersionChange } from '@ebbtide/clusters';
import {
  EbbtideError,
  isDeleting,
  MAX_LABELS,
  minorIn,
  ownLabelsOf,
  splitOwnerSettings,
  type Cluster,
  type ClusterUpdate,
  type NarrowToken,
} from '@ebbtide/sdk';
import { admitLifetimeChange, requireAccess } from '../accounts/token-scope';
import { lifetimeAfter, lifetimeOf } from './lifetime';

export interface PatchTerms {
  token: NarrowToken | undefined;
  now: number;
  offeredVersions: readonly string[];
}

export interface ClusterPatch {
  metadata: Pick<ClusterUpdate, 'labels'>;
  spec: { expiresAt: string | null } & Record<string, unknown>;
}

/** Checks an update against the cluster as it is, and returns the merge patch that makes it. */
export function patchOf(present: Cluster, update: ClusterUpdate, terms: PatchTerms): ClusterPatch {
  const { token, now, offeredVersions } = terms;
  const { name } = present.metadata;
  const [chosen, { running, version: asked, labels, ttl, protected: protect, ...scaling }] =
    splitOwnerSettings(update);
  requireAccess(token, present, 'admin');
  requireNotDeleting(present);

  const version = asked && minorIn(asked);
  const spec = { ...present.spec, running: running ?? present.spec.running };
  if (version) checkVersionChange({ ...present, spec }, version, offeredVersions);

  // A restore that fails deletes its cluster, which protection would forbid.
  if (protect && spec.restoring)
    throw new EbbtideError('conflict', `Cluster ${name} is being restored. Protect it once that is over.`);
  const lifetime = lifetimeAfter(name, spec, { ttl, protected: protect }, now);
  admitLifetimeChange(token, present, [lifetimeOf(spec), lifetimeOf(lifetime)]);

  const count = Object.values({ ...ownLabelsOf(present), ...labels }).filter(
    (value) => value !== null,
  ).length;
  if (labels && count > MAX_LABELS)
    throw new EbbtideError(
      'invalid',
      `Cluster ${name} may have ${MAX_LABELS} labels, and would have ${count}.`,
    );

  return {
    metadata: { labels },
    spec: {
      running,
      version,
      ...chosen,
      scaling,
      ttl: lifetime.ttl ?? null,
      expiresAt: lifetime.expiresAt ?? null,
      protected: lifetime.protected ?? null,
    },
  };
}

export function requireNotDeleting(cluster: Cluster): void {
  if (isDeleting(cluster))
    throw new EbbtideError('conflict', `Cluster ${cluster.metadata.name} is being deleted.`);
}
