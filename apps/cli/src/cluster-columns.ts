import { isAsleep, isInService, ownLabelsOf, versionOf, type Cluster } from '@ebbtide/sdk';
import { age, type Columns } from './output';

const NAME = ({ metadata }: Cluster): string => metadata.name;

const BRIEF: Columns<Cluster> = {
  NAME,
  PHASE: phase,
  VERSION: version,
  'IDLE AFTER': ({ spec }) => spec.idleAfter,
  AGE: ({ metadata }) => age(metadata.creationTimestamp),
  URL: ({ status }) => status.url,
};

const WIDE: Columns<Cluster> = {
  '+ID': ({ spec }) => spec.id,
  '+HOLD': ({ spec }) => spec.scaling?.hold,
  '+MAX NODES': ({ spec }) => spec.scaling?.maxNodes,
  '+SLEEP AFTER': ({ spec }) => spec.sleepAfter,
  '+MAX WAKES': ({ spec }) => spec.maxWakesPerDay,
};

const LISTED: Columns<Cluster> = { ...BRIEF, ...WIDE, '+MESSAGE': ({ status }) => status.message };

/** These end each table, because scripts read the columns before them by position. */
const LAST: Columns<Cluster> = { 'EXPIRES AT': expiry, '+LABELS': labels };

export const COLUMNS: Columns<Cluster> = { ...LISTED, ...LAST };

export const SHARED_COLUMNS: Columns<Cluster> = {
  ...LISTED,
  NAME: ({ metadata, spec }) => `${metadata.name}@${spec.account}`,
  ROLE: ({ spec }) => spec.grants[0]?.role,
  ...LAST,
};

export const DETAIL_COLUMNS: Columns<Cluster> = {
  ...BRIEF,
  ...WIDE,
  STORAGE: ({ status: { storage } }) => storage && `${mebibytes(storage.bytes)}/${mebibytes(storage.limit)}`,
  'NEXT WAKE': (cluster) => (isAsleep(cluster) ? cluster.status.wakeAt : undefined),
  SECRETS: ({ status }) => status.conditions?.find(({ type }) => type === 'ExternalSecretsReady')?.reason,
  MESSAGE: ({ status }) => status.message,
  ...LAST,
};

export const SETTING_COLUMNS: Columns<Cluster> = {
  NAME,
  HOLD: ({ spec }) => spec.scaling?.hold,
  'MAX NODES': ({ spec }) => spec.scaling?.maxNodes,
  'NODE LIFETIME': ({ spec }) => spec.scaling?.nodeLifetime,
  'MAX PRICE': ({ spec }) => spec.scaling?.maxPricePerHour,
  'SPARE CPU': ({ spec }) => spec.scaling?.spare?.cpu,
  'SPARE MEMORY': ({ spec }) => spec.scaling?.spare?.memory,
  'OPERATOR KINDS': ({ spec }) => spec.scaling?.operatorKinds?.join(','),
  VERSION: version,
  'SLEEP AFTER': ({ spec }) => spec.sleepAfter,
  'IDLE AFTER': ({ spec }) => spec.idleAfter,
  'MAX WAKES': ({ spec }) => spec.maxWakesPerDay,
  'BACKUP EVERY': ({ spec }) => (spec.backups?.every === '0' ? 'never' : spec.backups?.every),
  'BACKUP KEEP': ({ spec }) => spec.backups?.keep,
  ESO: ({ spec }) => spec.externalSecrets,
  'KEEP LOGS': ({ spec }) => spec.keepLogs?.toString(),
  'EXPIRES AT': expiry,
  LABELS: labels,
};

function expiry({ spec }: Cluster): string | undefined {
  return spec.protected ? 'protected' : spec.expiresAt?.replace(/\.\d+/, '');
}

function labels(cluster: Cluster): string | undefined {
  const pairs = Object.entries(ownLabelsOf(cluster)).map(([key, value]) => `${key}=${value}`);
  return pairs.join(',') || undefined;
}

function phase(cluster: Cluster): string {
  const { status } = cluster;
  const applies = isInService(cluster) && (!status.reason || isAsleep(cluster));
  const hibernation =
    applies && status.hibernation && (status.hibernation.wokenAt ? 'waking' : 'hibernating');
  const reason = hibernation || status.reason;
  return reason ? `${status.phase} (${reason})` : status.phase;
}

function version(cluster: Cluster): string {
  const [present, wanted] = [versionOf(cluster), cluster.spec.version];
  if (!wanted || wanted === present) return present;
  return `${present} (${cluster.status.upgrade?.step === 'Failed' ? 'failed to reach' : 'to'} ${wanted})`;
}

function mebibytes(bytes: number): string {
  return `${Math.ceil((bytes / 2 ** 20) * 10) / 10}Mi`;
}
