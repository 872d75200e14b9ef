import type { NodeSelectorTerm } from 'kubernetes-types/core/v1';
import type { LabelSelector, LabelSelectorRequirement } from 'kubernetes-types/meta/v1';

export type Labels = Record<string, string>;

/** A selector that is absent matches nothing, and an empty one everything. */
export function selects(selector: LabelSelector | undefined, own: Labels | undefined): boolean {
  if (!selector) return false;
  const labels = own ?? {};
  for (const key in selector.matchLabels) if (labels[key] !== selector.matchLabels[key]) return false;
  return selector.matchExpressions?.every((requirement) => holds(requirement, labels)) ?? true;
}

/** A node must match any one term. An empty term matches nothing. */
export function selectsNode(terms: readonly NodeSelectorTerm[], name: string, labels: Labels): boolean {
  return terms.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.length + matchFields.length > 0 &&
      matchExpressions.every((requirement) => holds(requirement, labels)) &&
      matchFields.every((requirement) => holds(requirement, { 'metadata.name': name })),
  );
}

export function keysOf(selector: LabelSelector | undefined): string[] {
  return [
    ...Object.keys(selector?.matchLabels ?? {}),
    ...(selector?.matchExpressions ?? []).map(({ key }) => key),
  ];
}

function holds({ key, operator, values = [] }: LabelSelectorRequirement, labels: Labels): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  const number = (text = ''): number => (/^[+-]?\d+$/.test(text) ? Number(text) : NaN);
  switch (operator) {
    case 'In':
      return value !== undefined && values.includes(value);
    case 'NotIn':
      return value === undefined || !values.includes(value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    case 'Gt':
      return number(value) > number(values[0]);
    case 'Lt':
      return number(value) < number(values[0]);
    default:
      return false;
  }
}
