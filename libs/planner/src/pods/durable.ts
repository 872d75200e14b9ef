import { attachedElsewhereLabel, DURABLE } from '@ebbtide/sdk';
import type { NodeSelectorRequirement, NodeSelectorTerm } from 'kubernetes-types/core/v1';
import type { ExistingNode } from '../state';

/** A PersistentVolumeClaim whose volume is durable, or will be. */
export interface DurablePvc {
  /** `namespace/name`. */
  key: string;
  name: string;
  /** The CSI volume handle, once it is bound. */
  handle: string | undefined;
  /** It is ReadWriteOncePod. */
  exclusive: boolean;
}

export function canMountDurable({ state, node }: ExistingNode): boolean {
  return state === 'launching' || !node || node.metadata?.labels?.[DURABLE.nodeLabel] === 'true';
}

/**
 * A durable volume's node affinity without the two requirements that Ebbtide adds, or undefined if no other remains.
 * The planner models those two itself, since a new node has neither label and the second changes as pods move.
 */
export function tenantTermsOf(
  terms: readonly NodeSelectorTerm[],
  handle: string,
): NodeSelectorTerm[] | undefined {
  const isBuiltIn = ({ key, operator, values }: NodeSelectorRequirement): boolean =>
    (key === DURABLE.nodeLabel && operator === 'In' && values?.includes('true') === true) ||
    (key === attachedElsewhereLabel(handle) && operator === 'DoesNotExist');
  const isFree = ({ matchExpressions = [], matchFields = [] }: NodeSelectorTerm): boolean =>
    matchFields.length === 0 && matchExpressions.length > 0 && matchExpressions.every(isBuiltIn);
  if (terms.some(isFree)) return undefined;
  return terms.map((term) => ({
    ...term,
    matchExpressions: term.matchExpressions?.filter((each) => !isBuiltIn(each)),
  }));
}
