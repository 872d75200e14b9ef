import type { PodSpec } from '@ebbtide/pods';

/** The type of a value: a scalar's, a list's, or an object's by field. `*` stands for every field. */
type Schema = 'string' | 'number' | [Schema] | { [field: string]: Schema };

const TEXTS: Schema = ['string'];
const LABELS: Schema = { '*': 'string' };
const REQUIREMENTS: Schema = [{ key: 'string', operator: 'string', values: TEXTS }];
const SELECTOR: Schema = { matchLabels: LABELS, matchExpressions: REQUIREMENTS };
const NODE_TERM: Schema = { matchExpressions: REQUIREMENTS, matchFields: REQUIREMENTS };
const OVER_PODS = { topologyKey: 'string', labelSelector: SELECTOR, matchLabelKeys: TEXTS } satisfies Schema;
const POD_AFFINITY: Schema = {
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
} satisfies Schema;

export type Constraints = Pick<PodSpec, keyof typeof CONSTRAINTS>;

/**
 * Returns a pod's scheduling constraints, with null treated as absent, as the API server treats it. Throws on a field
 * of the wrong type, which would otherwise fail later, while another pod is matched against it.
 */
export function constraintsOf(spec: PodSpec): Constraints {
  return conform(spec, CONSTRAINTS, 'spec') as Constraints;
}

function conform(value: unknown, schema: Schema, path: string): unknown {
  const wrong = (expected: string): Error => new Error(`${path} is not ${expected}`);
  if (typeof schema === 'string') {
    if (typeof value !== schema) throw wrong(`a ${schema}`);
    return value;
  }
  if (Array.isArray(schema)) {
    if (!Array.isArray(value)) throw wrong('a list');
    return value.map((each, index) => conform(each, schema[0], `${path}[${index}]`));
  }
  if (typeof value !== 'object' || value === null || Array.isArray(value)) throw wrong('an object');
  return Object.fromEntries(
    Object.entries(value).flatMap(([field, each]) => {
      const own = Object.hasOwn(schema, field) ? schema[field] : schema['*'];
      return own && each !== null && each !== undefined
        ? [[field, conform(each, own, `${path}.${field}`)]]
        : [];
    }),
  );
}
