// `ebb cluster get -o yaml` prints fields that an owner can't set. A manifest may repeat them, but not change them.
import { isDeepStrictEqual } from 'node:util';
import { LABELS, valueAt, type Cluster } from '@ebbtide/sdk';
import type { Located } from './place';

export interface ManagedField {
  path: string[];
  value: unknown;
}

/** These only record what happened to the cluster, and most of them change without a change of its spec. */
const RECORDS =
  /^(status|metadata\.(namespace|uid|resourceVersion|generation|creationTimestamp|deletionTimestamp|deletionGracePeriodSeconds|finalizers|annotations|ownerReferences))$/;
const BY_OPERATOR = /^spec\.(storageLimit|suspended)$/;
const IDENTITY = /^spec\.(id|account|store|network)$/;
/** Fields that an owner changes only indirectly, with the way to do so. */
const INDIRECT = new Map([
  ['spec.expiresAt', 'Set spec.ttl to move it'],
  ['spec.grants', 'Use `ebb kubeconfig` and `ebb cluster share` to change it'],
  ['spec.caGeneration', 'Use `ebb cluster rotate-ca` to raise it'],
  ['spec.restoring', 'Use `ebb cluster restore` to restore a backup'],
]);

export function isManaged(dotted: string): boolean {
  return RECORDS.test(dotted) || BY_OPERATOR.test(dotted) || IDENTITY.test(dotted) || INDIRECT.has(dotted);
}

/**
 * Throws if the manifest tries to set one of these fields. `present` is the cluster of that name, if there is one.
 * Returns a warning for each field that is ignored because the cluster has changed since the manifest was printed.
 */
export function checkManagedFields(
  { managed, where }: { managed: ManagedField[] } & Pick<Located, 'where'>,
  present: Cluster | undefined,
): string[] {
  const written = (dotted: string): unknown => managed.find(({ path }) => path.join('.') === dotted)?.value;
  const wasPrinted = written('metadata.uid') !== undefined;
  const isOfAnother = wasPrinted && written('metadata.uid') !== present?.metadata.uid;
  const isOutdated = wasPrinted && written('metadata.generation') !== present?.metadata.generation;

  return managed.flatMap(({ path, value }) => {
    const dotted = path.join('.');
    if (isDeepStrictEqual(asText(value), asText(valueAt(present, path)))) return [];
    if (BY_OPERATOR.test(dotted))
      throw new Error(`${where(path)}: only the operator may set this field. Remove it.`);
    if (isOfAnother ? !isForeignLabel(path) : wasPrinted && RECORDS.test(dotted)) return [];
    const advice = INDIRECT.get(dotted);
    if (advice && isOutdated)
      return `${where(path)}: this is ignored, and the cluster has another value. ${advice}.`;
    const what =
      path[1] === 'labels' ? 'this key is reserved' : 'only Ebbtide or its operator may set this field';
    throw new Error(`${where(path)}: ${what}. ${advice ?? 'Remove it'}.`);
  });
}

/** Whether it is a reserved label that Ebbtide does not put on every cluster. */
function isForeignLabel([, field, key]: string[]): boolean {
  return field === 'labels' && key !== LABELS.clusterId;
}

/** The YAML parser leaves booleans as text. */
function asText(value: unknown): unknown {
  return typeof value === 'boolean' ? String(value) : value;
}
