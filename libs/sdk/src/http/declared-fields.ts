import type { ClusterDeclaration } from './apply';
import type { BackupSchedule, Spare } from './payloads';

type DeclaredField =
  | Exclude<keyof ClusterDeclaration, 'name' | 'labels' | 'spare' | 'backups'>
  | `spare.${keyof Spare}`
  | `backups.${keyof BackupSchedule}`;

export interface DeclaredFieldRule {
  /** Its path in a Cluster. */
  path: string;
  type: 'text' | 'number' | 'flag' | 'list';
  /** The field stays as it is when a declaration omits it, since its default could start, upgrade or erase something. */
  stays?: true;
}

/** The fields of a declaration, other than its name and labels. The compiler requires an entry for each. */
export const DECLARED_FIELDS: Record<DeclaredField, DeclaredFieldRule> = {
  running: { path: 'spec.running', type: 'flag', stays: true },
  version: { path: 'spec.version', type: 'text', stays: true },
  protected: { path: 'spec.protected', type: 'flag', stays: true },
  ttl: { path: 'spec.ttl', type: 'text' },
  sleepAfter: { path: 'spec.sleepAfter', type: 'text' },
  idleAfter: { path: 'spec.idleAfter', type: 'text' },
  maxWakesPerDay: { path: 'spec.maxWakesPerDay', type: 'number' },
  externalSecrets: { path: 'spec.externalSecrets', type: 'text' },
  keepLogs: { path: 'spec.keepLogs', type: 'flag' },
  'backups.every': { path: 'spec.backups.every', type: 'text' },
  'backups.keep': { path: 'spec.backups.keep', type: 'number', stays: true },
  hold: { path: 'spec.scaling.hold', type: 'text' },
  maxNodes: { path: 'spec.scaling.maxNodes', type: 'number' },
  nodeLifetime: { path: 'spec.scaling.nodeLifetime', type: 'text' },
  maxPricePerHour: { path: 'spec.scaling.maxPricePerHour', type: 'number' },
  'spare.cpu': { path: 'spec.scaling.spare.cpu', type: 'text' },
  'spare.memory': { path: 'spec.scaling.spare.memory', type: 'text' },
  operatorKinds: { path: 'spec.scaling.operatorKinds', type: 'list' },
};

export function valueAt(object: unknown, path: readonly string[]): unknown {
  return path.reduce((parent, key) => (parent as Record<string, unknown> | null | undefined)?.[key], object);
}

/** Builds a request from keys of `DECLARED_FIELDS` and their values. */
export function nestFields(fields: Iterable<readonly [field: string, value: unknown]>): object {
  const request: Record<string, unknown> = {};
  for (const [field, value] of fields) {
    const [outer = '', inner] = field.split('.');
    request[outer] = inner ? { ...(request[outer] as object | undefined), [inner]: value } : value;
  }
  return request;
}
