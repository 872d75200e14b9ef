import { EbbtideError } from './errors';
import type { Rule } from './http/scaling';
import type { KubeObject } from './resources/kind';

export const MAX_LABELS = 32;
export const MAX_SELECTOR_LENGTH = 4_096;

const WORD = /^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;
const WORD_HINT = "63 letters, digits, '-', '_' or '.' that start and end with a letter or a digit";
const DOMAIN = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;
/** A Cluster is an object in the hosting cluster, where our services and the operator's tools select by these keys. */
const RESERVED = /^([^/]*\.)?(ebbtide\.dev|kubernetes\.io|k8s\.io)\//;
/** These only describe an application. Helm and Argo CD claim an object by `managed-by` and `instance`. */
const DESCRIPTIVE = /^app\.kubernetes\.io\/(name|component|part-of|version)$/;

function isKey(key: string): boolean {
  const [name = '', domain, extra] = key.split('/').reverse();
  return WORD.test(name) && (domain === undefined || DOMAIN.test(domain)) && extra === undefined;
}

function isValue(value: unknown): boolean {
  return typeof value === 'string' && (value === '' || WORD.test(value));
}

export function isReservedLabel(key: string): boolean {
  return RESERVED.test(key) && !DESCRIPTIVE.test(key);
}

/** Why an owner can't give a cluster this label, or undefined if the owner can. */
export function labelFault(key: string, value: unknown): string | undefined {
  // The API refuses a payload with a key such as `constructor`.
  if (isReservedLabel(key) || key in Object.prototype) return 'this key is reserved';
  if (!isKey(key)) return `a label's key must be 1 to ${WORD_HINT}, after an optional domain and a slash`;
  return isValue(value) ? undefined : `a label's value must be at most ${WORD_HINT}`;
}

/** The labels that the owner has set. */
export function ownLabelsOf({ metadata }: KubeObject): Record<string, string> {
  return Object.fromEntries(Object.entries(metadata?.labels ?? {}).filter(([key]) => !isReservedLabel(key)));
}

function labelsRule(most: number, valueOf: (value: unknown) => unknown): Rule {
  return {
    expected: `an object of at most ${MAX_LABELS} valid Kubernetes labels, with no key below ebbtide.dev, kubernetes.io or k8s.io`,
    holds: (labels) =>
      typeof labels === 'object' &&
      labels !== null &&
      !Array.isArray(labels) &&
      Object.keys(labels).length <= most &&
      Object.entries(labels).every(([key, value]) => !labelFault(key, valueOf(value))),
  };
}

export const LABEL_RULES = {
  labels: labelsRule(MAX_LABELS, (value) => value),
  /** One change may remove every label and add as many. */
  change: labelsRule(2 * MAX_LABELS, (value) => value ?? ''),
} satisfies Record<string, Rule>;

/** One term of a label selector. Without `values`, it asks only whether the label exists. */
export interface LabelRequirement {
  key: string;
  values?: string[];
  negated: boolean;
}

/** Parses a label selector as kubectl writes it. Unlike kubectl, it refuses an empty one, which would match everything. */
export function parseSelector(text: string): LabelRequirement[] {
  if (text.length > MAX_SELECTOR_LENGTH)
    throw new EbbtideError('invalid', `A selector must have at most ${MAX_SELECTOR_LENGTH} characters.`);
  return text.split(/,(?![^(]*\))/).map((term) => {
    const requirement = parseTerm(term.trim());
    if (requirement && isKey(requirement.key) && (requirement.values ?? []).every(isValue))
      return requirement;
    const found = term.trim() === '' ? 'One is empty.' : `${JSON.stringify(term.slice(0, 100))} is not.`;
    throw new EbbtideError(
      'invalid',
      `Each term of a selector must be like env=ci, env!=ci, env in (ci,dev), env notin (ci,dev), env or !env. ${found}`,
    );
  });
}

function parseTerm(term: string): LabelRequirement | undefined {
  const [, not, key = '', rest = ''] = /^(!\s*)?([-\w./]+)(.*)$/s.exec(term) ?? [];
  if (rest === '') return { key, negated: not !== undefined };
  if (not) return undefined;
  const [, operator, operand = ''] =
    /^\s*(!=|==?)(.*)$/.exec(rest) ?? /^\s+(in|notin)\s*\((.*)\)$/.exec(rest) ?? [];
  if (!operator) return undefined;
  const values = operator.endsWith('in') ? operand.split(',') : [operand];
  return {
    key,
    values: values.map((value) => value.trim()),
    negated: operator === '!=' || operator === 'notin',
  };
}

export function matchesSelector({ metadata }: KubeObject, selector: readonly LabelRequirement[]): boolean {
  const labels = new Map(Object.entries(metadata?.labels ?? {}));
  return selector.every(({ key, values, negated }) => {
    const value = labels.get(key);
    return negated !== (value !== undefined && (values?.includes(value) ?? true));
  });
}
