import { count, flag, integer, labels, list, mapping, oneOf, quantities, some, text } from './fields';

const SET_OPERATORS = ['In', 'NotIn', 'Exists', 'DoesNotExist'] as const;
const values = list(text).optional();

const setRequirement = mapping({ key: text, operator: oneOf(...SET_OPERATORS), values });
const nodeRequirement = mapping({ key: text, operator: oneOf(...SET_OPERATORS, 'Gt', 'Lt'), values });
const nodeTerm = some({ matchExpressions: list(nodeRequirement), matchFields: list(nodeRequirement) });
export const nodeSelector = mapping({ nodeSelectorTerms: list(nodeTerm) });
export const tolerations = list(
  some({ key: text, operator: oneOf('', 'Exists', 'Equal'), value: text, effect: text }),
);

const selector = some({ matchLabels: labels, matchExpressions: list(setRequirement) });
const podAffinity = some({
  requiredDuringSchedulingIgnoredDuringExecution: list(
    some({
      labelSelector: selector,
      namespaceSelector: selector,
      namespaces: list(text),
      matchLabelKeys: list(text),
      mismatchLabelKeys: list(text),
    }).extend({ topologyKey: text }),
  ),
});
const spread = some({
  labelSelector: selector,
  matchLabelKeys: list(text),
  minDomains: count,
  whenUnsatisfiable: oneOf('DoNotSchedule', 'ScheduleAnyway'),
  nodeAffinityPolicy: oneOf('Honor', 'Ignore'),
  nodeTaintsPolicy: oneOf('Honor', 'Ignore'),
}).extend({ topologyKey: text, maxSkew: integer.refine((skew) => skew > 0, 'must be at least 1') });

export const pvcSpec = some({ accessModes: list(text), storageClassName: text, volumeName: text });

const resources = some({ requests: quantities, limits: quantities });
const containers = list(
  some({
    name: text,
    restartPolicy: text,
    resources,
    ports: list(some({ containerPort: count, hostPort: count, hostIP: text, protocol: text })),
  }),
);

/**
 * The fields that decide whether a pod is admitted and where it fits. `nodeName` is dropped, since a plan starts with
 * no nodes.
 */
export const podSpec = some({
  initContainers: containers,
  resources,
  overhead: quantities,
  nodeSelector: labels,
  tolerations,
  affinity: some({
    nodeAffinity: some({
      requiredDuringSchedulingIgnoredDuringExecution: nodeSelector,
      preferredDuringSchedulingIgnoredDuringExecution: list(
        mapping({ weight: integer, preference: nodeTerm }),
      ),
    }),
    podAffinity,
    podAntiAffinity: podAffinity,
  }),
  topologySpreadConstraints: list(spread),
  hostNetwork: flag,
  schedulingGates: list(mapping({ name: text })),
  volumes: list(
    some({
      name: text,
      persistentVolumeClaim: mapping({ claimName: text }),
      ephemeral: some({ volumeClaimTemplate: some({ spec: pvcSpec }) }),
    }),
  ),
  priority: integer,
  priorityClassName: text,
  runtimeClassName: text,
  activeDeadlineSeconds: count,
}).extend({ containers: containers.min(1, 'must have a container') });
