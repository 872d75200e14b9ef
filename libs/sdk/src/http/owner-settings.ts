import type { ClusterUpdate, CreateClusterRequest, ScalingChange } from './payloads';

type RequestField = keyof ClusterUpdate | keyof CreateClusterRequest;
/** A backup omits these, so that no TTL or selector deletes a restored cluster, and a failed restore can be undone. */
type NotBackedUp = 'ttl' | 'protected' | 'labels';
type OwnerSetting = Exclude<RequestField, keyof ScalingChange | 'name' | 'running' | 'version' | NotBackedUp>;

/**
 * The fields that go unchanged from a request into a cluster's spec, and from there into a backup. The compiler
 * requires an entry here for each new field of a request.
 */
const OWNER_SETTINGS: Record<OwnerSetting, true> = {
  sleepAfter: true,
  idleAfter: true,
  maxWakesPerDay: true,
  backups: true,
  externalSecrets: true,
  keepLogs: true,
};

/** Separates those settings from the other fields of a spec or a request. */
export function splitOwnerSettings<T extends Partial<Record<OwnerSetting, unknown>>>(
  fields: T,
): [settings: Pick<T, OwnerSetting>, rest: Omit<T, OwnerSetting>] {
  const { settings = [], rest = [] } = Object.groupBy(Object.entries(fields), ([name]) =>
    Object.hasOwn(OWNER_SETTINGS, name) ? 'settings' : 'rest',
  );
  return [
    Object.fromEntries(settings) as Pick<T, OwnerSetting>,
    Object.fromEntries(rest) as Omit<T, OwnerSetting>,
  ];
}
