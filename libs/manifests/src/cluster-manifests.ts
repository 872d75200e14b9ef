import {
  ClusterDeclaration,
  Clusters,
  DECLARED_FIELDS,
  isReservedLabel,
  labelFault,
  MAX_APPLIED_CLUSTERS,
  MAX_LABELS,
  messageOf,
  nestFields,
  parsePayload,
  type DeclaredFieldRule,
} from '@ebbtide/sdk';
import { documentsOf } from './documents';
import { flag } from './fields';
import { Budget, pastLimit } from './limits';
import { isManaged, type ManagedField } from './managed-fields';
import { inside, isMapping, type Located } from './place';
import type { Source } from './sources';

export interface ClusterManifest extends Pick<Located, 'where'> {
  declaration: ClusterDeclaration;
  /** The fields that the owner can't set, which `ebb cluster get -o yaml` prints too. */
  managed: ManagedField[];
}

const FIELDS = new Map(
  Object.entries(DECLARED_FIELDS).map(([field, rule]) => [rule.path, { field, ...rule }]),
);
const DECIMAL = /^\+?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** Reads and validates Cluster manifests. An error names the file, the line and the field. */
export function readClusterManifests(sources: readonly Source[]): ClusterManifest[] {
  const budget = new Budget();
  const manifests = new Map<string, ClusterManifest>();
  for (const source of sources)
    for (const document of documentsOf(source, budget, 'error'))
      for (const item of itemsOf(document)) {
        if (manifests.size === MAX_APPLIED_CLUSTERS)
          throw pastLimit(item.where(), MAX_APPLIED_CLUSTERS, 'clusters');
        const manifest = readManifest(item);
        const { name } = manifest.declaration;
        const first = manifests.get(name);
        if (first)
          refuse(item, ['metadata', 'name'], `cluster ${name} is already declared in ${first.where()}`);
        manifests.set(name, manifest);
      }
  return [...manifests.values()];
}

/** Unwraps a List, or the array that `ebb cluster list -o yaml` prints. */
function itemsOf(document: Located): Located[] {
  const { value } = document;
  if (value === null || value === '') return [];
  if (Array.isArray(value)) return value.map((item, index) => inside(document, item, index));
  if (!isMapping(value) || (value.kind !== 'List' && value.kind !== 'ClusterList')) return [document];
  const unknown = Object.keys(value).find(
    (key) => !['apiVersion', 'kind', 'metadata', 'items'].includes(key),
  );
  if (unknown !== undefined) refuse(document, [unknown], 'this is not a field of a List');
  const items = value.items ?? [];
  if (!Array.isArray(items)) refuse(document, ['items'], 'must be a list');
  return items.map((item, index) => inside(document, item, 'items', index));
}

function readManifest(item: Located): ClusterManifest {
  const { value: whole, where } = item;
  if (!isMapping(whole)) refuse(item, [], 'this is not a Cluster manifest');
  const { apiVersion, kind, ...content } = whole;
  if (kind !== Clusters.kind)
    refuse(item, ['kind'], 'must be Cluster. For the objects inside a cluster, use kubectl');
  if (apiVersion !== Clusters.apiVersion) refuse(item, ['apiVersion'], `must be ${Clusters.apiVersion}`);

  const fields: [string, unknown][] = [];
  const managed: ManagedField[] = [];
  const visit = (path: string[], value: unknown): void => {
    // A key with a dot in it must not pass for a nested field.
    const dotted = path.map((key) => key.replaceAll('.', '\\.')).join('.');
    const rule = FIELDS.get(dotted);
    const children = childrenOf(dotted);
    if (!rule && !isManaged(dotted) && children.length === 0 && !/^metadata\.(name|labels)$/.test(dotted))
      refuse(item, path, unknownField(path));
    // A template prints null for a value that it omits.
    if (value === null) return;
    if (rule) fields.push([rule.field, checked(item, path, rule.field, converted(rule, value))]);
    else if (isManaged(dotted)) managed.push({ path, value });
    else if (dotted === 'metadata.name')
      fields.push(['name', checked(item, path, 'name', quoted(item, path, value))]);
    else if (!isMapping(value)) refuse(item, path, 'must be a mapping');
    else if (dotted === 'metadata.labels') fields.push(['labels', readLabels(item, value, managed)]);
    else for (const [key, child] of Object.entries(value)) visit([...path, key], child);
  };
  for (const [key, value] of Object.entries(content)) visit([key], value);

  const declaration = nestFields(fields) as ClusterDeclaration;
  if (!declaration.name) refuse(item, ['metadata', 'name'], 'is missing');
  if (declaration.ttl && declaration.protected)
    refuse(item, ['spec', 'ttl'], 'a cluster can have a TTL or be protected, but not both');
  return { declaration, managed, where };
}

function readLabels(item: Located, labels: Record<string, unknown>, managed: ManagedField[]): object {
  const own: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(labels)) {
    const path = ['metadata', 'labels', key];
    if (isReservedLabel(key)) managed.push({ path, value });
    else {
      const fault = labelFault(key, quoted(item, path, value));
      if (fault) refuse(item, path, fault);
      own[key] = value;
    }
  }
  if (Object.keys(own).length > MAX_LABELS)
    throw pastLimit(item.where(['metadata', 'labels']), MAX_LABELS, 'labels');
  return own;
}

/** The parser leaves YAML's booleans and fractions as text. A value that does not convert is left for the rule to refuse. */
function converted({ path, type }: DeclaredFieldRule, value: unknown): unknown {
  if (path === DECLARED_FIELDS['backups.every'].path && value === 'never') return '0';
  if (type === 'flag') return flag.safeParse(value).data ?? value;
  if (type === 'number') return typeof value === 'string' && DECIMAL.test(value) ? Number(value) : value;
  return type === 'text' && typeof value === 'number' ? String(value) : value;
}

/** YAML reads 0123 as 83, so a number is never taken for a name or a label. */
function quoted(item: Located, path: string[], value: unknown): unknown {
  if (typeof value === 'number' || typeof value === 'boolean')
    refuse(item, path, 'must be text. Put it in quotes');
  return value;
}

/** Checks one field by the API's own rule for it. */
function checked(item: Located, path: string[], field: string, value: unknown): unknown {
  try {
    // No field holds a nested value, and the validator would expand one that is made of aliases.
    const flat =
      isMapping(value) || (Array.isArray(value) && value.some((each) => typeof each === 'object'))
        ? {}
        : value;
    parsePayload(ClusterDeclaration, { name: 'any', ...nestFields([[field, flat]]) });
    return value;
  } catch (error) {
    refuse(item, path, messageOf(error).replace(`${field} `, '').replace(/\.$/, ''));
  }
}

/** The keys that an owner may write below a path. */
function childrenOf(dotted: string): string[] {
  const prefix = `${dotted}.`;
  const paths = ['metadata.name', 'metadata.labels', ...FIELDS.keys()].filter((path) =>
    path.startsWith(prefix),
  );
  return [...new Set(paths.map((path) => path.slice(prefix.length).replace(/\..*/, '')))];
}

function unknownField(path: string[]): string {
  const key = path.at(-1)?.toLowerCase();
  const meant = [...FIELDS.keys(), 'metadata.labels'].find(
    (known) => known.toLowerCase().split('.').at(-1) === key,
  );
  if (meant) return `this is not a field of a Cluster. Did you mean ${meant}?`;
  const siblings =
    path.length === 1 ? ['apiVersion', 'kind', 'metadata', 'spec'] : childrenOf(path.slice(0, -1).join('.'));
  return `this is not a field of a Cluster. The fields here are ${siblings.join(', ')}`;
}

function refuse({ where }: Located, path: string[], why: string): never {
  throw new Error(`${where(path)}: ${why}${why.endsWith('?') ? '' : '.'}`);
}
