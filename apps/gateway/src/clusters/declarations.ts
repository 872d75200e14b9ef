import { isDeepStrictEqual } from 'node:util';
import {
  DECLARED_FIELDS,
  minorIn,
  nestFields,
  ownLabelsOf,
  parseDuration,
  valueAt,
  versionOf,
  type Cluster,
  type ClusterDeclaration,
  type ClusterUpdate,
  type FieldChange,
  type FieldValue,
} from '@ebbtide/sdk';

export interface Difference {
  changes: FieldChange[];
  /** The update that makes those changes. */
  update: ClusterUpdate;
}

/** Compares a declaration with its cluster, which is undefined if it does not exist yet. */
export function differenceOf(present: Cluster | undefined, declaration: ClusterDeclaration): Difference {
  const wanted = { ...declaration, version: declaration.version && minorIn(declaration.version) };
  const changes: FieldChange[] = [];
  const fields: [string, unknown][] = [];
  for (const [field, { path, stays }] of Object.entries(DECLARED_FIELDS)) {
    const from = valueAt(present, path.split('.')) as FieldValue | undefined;
    const to = valueAt(wanted, field.split('.')) as FieldValue | undefined;
    if ((to === undefined && stays) || isSame(field, from, to, present)) continue;
    changes.push({ field: path, from, to });
    fields.push([field, to ?? null]);
  }

  const [before, after] = [present ? ownLabelsOf(present) : {}, declaration.labels ?? {}];
  const keys = Object.keys({ ...before, ...after }).filter((key) => before[key] !== after[key]);
  for (const key of keys.sort())
    changes.push({ field: `metadata.labels.${key}`, from: before[key], to: after[key] });
  const labels = Object.fromEntries(keys.map((key) => [key, after[key] ?? null]));
  return { changes, update: { ...nestFields(fields), ...(keys.length > 0 && { labels }) } };
}

function isSame(field: string, from: unknown, to: unknown, present: Cluster | undefined): boolean {
  if (field === 'protected') return (from ?? false) === to;
  if (field === 'version' && present) return (from ?? versionOf(present)) === to;
  // Another spelling of the same TTL must not start it again.
  if (field === 'ttl' && typeof from === 'string' && typeof to === 'string')
    return parseDuration(from) === parseDuration(to);
  return isDeepStrictEqual(from, to);
}

/** Adds the time of deletion to the changes, if it moves. */
export function withExpiry(
  changes: FieldChange[],
  from: string | undefined,
  to: string | undefined,
): FieldChange[] {
  return from === to ? changes : [...changes, { field: 'spec.expiresAt', from, to }];
}
