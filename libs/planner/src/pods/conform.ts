import type { PodSpec } from 'kubernetes-types/core/v1';

/** The type of a value: a scalar's, a list's, or an object's by field. `*` stands for every field. */
type Form = 'string' | 'number' | [Form] | { [field: string]: Form };

const TEXTS: Form = ['string'];
const LABELS: Form = { '*': 'string' };
const REQUIREMENTS: Form = [{ key: 'string', operator: 'string', values: TEXTS }];
const SELECTOR: Form = { matchLabels: LABELS, matchExpressions: REQUIREMENTS };
const NODE_TERM: Form = { matchExpressions: REQUIREMENTS, matchFields: REQUIREMENTS };
const OVER_PODS = { topologyKey: 'string', labelSelector: SELECTOR, matchLabelKeys: TEXTS } satisfies Form;
const POD_AFFINITY: Form = {
  requiredDuringSchedulingIgnoredDuringExecution: [
    { ...OVER_PODS, namespaces: TEXTS, namespaceSelector: SELECTOR, mismatchLabelKeys: TEXTS },
  ],
};
const CONSTRAINTS = {
  nodeSelector: LABELS,
  tolerations: [{ key: 'string', operator: 'string', value: 'string', effect: 'string' }],
  affinity: {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [NODE_TERM] },
      preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 'number', preference: NODE_TERM }],
    },
    podAffinity: POD_AFFINITY,
    podAntiAffinity: POD_AFFINITY,
  },
  topologySpreadConstraints: [
    {
      ...OVER_PODS,
      maxSkew: 'number',
      minDomains: 'number',
      whenUnsatisfiable: 'string',
      nodeAffinityPolicy: 'string',
      nodeTaintsPolicy: 'string',
    },
  ],
} satisfies Form;

export type Constraints = Pick<PodSpec, keyof typeof CONSTRAINTS>;

/**
 * The fields that say where a pod may run, with null read as absent, as the API server reads it. Throws at
 * one of a wrong type, which would otherwise fail later, while another pod is matched against it.
 */
export function constraintsOf(spec: PodSpec): Constraints {
  return conform(spec, CONSTRAINTS, 'spec') as Constraints;
}

function conform(value: unknown, form: Form, path: string): unknown {
  const wrong = (expected: string): Error => new Error(`${path} is not ${expected}`);
  if (typeof form === 'string') {
    if (typeof value !== form) throw wrong(`a ${form}`);
    return value;
  }
  if (Array.isArray(form)) {
    if (!Array.isArray(value)) throw wrong('a list');
    return value.map((each, index) => conform(each, form[0], `${path}[${index}]`));
  }
  if (typeof value !== 'object' || value === null || Array.isArray(value)) throw wrong('an object');
  return Object.fromEntries(
    Object.entries(value).flatMap(([field, each]) => {
      const own = Object.hasOwn(form, field) ? form[field] : form['*'];
      return own && each !== null && each !== undefined
        ? [[field, conform(each, own, `${path}.${field}`)]]
        : [];
    }),
  );
}
