type Labels = Record<string, string>;

/** A pod, or with no namespace something outside the cluster. */
export interface Endpoint {
  namespace?: string;
  namespaceLabels?: Labels;
  labels?: Labels;
}

function selects({ matchLabels = {}, matchExpressions = [] }: any, labels: Labels = {}) {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(
      ({ key, operator, values }: any) => operator === 'In' && values.includes(labels[key]),
    )
  );
}

/** By Kubernetes' rules, for the fields that the chart uses. */
export function allows(policies: any[], from: Endpoint, to: Endpoint, port: number) {
  const passes = (type: 'Ingress' | 'Egress', pod: Endpoint, other: Endpoint) => {
    const applying = policies.filter(
      ({ metadata, spec }) =>
        metadata.namespace === pod.namespace &&
        spec.policyTypes.includes(type) &&
        selects(spec.podSelector, pod.labels),
    );
    const isPeer = ({ namespaceSelector, podSelector = {} }: any) =>
      other.namespace !== undefined &&
      (namespaceSelector
        ? selects(namespaceSelector, other.namespaceLabels)
        : other.namespace === pod.namespace) &&
      selects(podSelector, other.labels);
    const rules = applying.flatMap(({ spec }) => spec[type.toLowerCase()] ?? []);
    return (
      applying.length === 0 ||
      rules.some(
        (rule) =>
          (rule.ports?.some((each: any) => each.port === port) ?? true) &&
          ((rule.from ?? rule.to)?.some(isPeer) ?? true),
      )
    );
  };
  return passes('Egress', from, to) && passes('Ingress', to, from);
}
