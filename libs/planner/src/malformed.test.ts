import { expect, it } from '@jest/globals';
import { large, node, NOW, planFor, pod } from './testing';

const requirement = { key: 'app', operator: 'In', values: ['web'] };
const labelSelector = { matchLabels: { app: 'web' }, matchExpressions: [requirement] };
const term = {
  topologyKey: 'kubernetes.io/hostname',
  labelSelector,
  namespaces: ['default'],
  namespaceSelector: labelSelector,
  matchLabelKeys: ['app'],
};
const nodeTerm = {
  matchExpressions: [{ ...requirement, operator: 'NotIn' }],
  matchFields: [{ ...requirement, operator: 'NotIn' }],
};
const container = {
  name: 'c',
  resources: { requests: { cpu: '1' }, limits: { memory: '1Gi' } },
  ports: [{ hostPort: 80 }],
};
const WHOLE = {
  metadata: { name: 'odd', namespace: 'default', labels: { app: 'web' }, annotations: { a: 'b' } },
  spec: {
    containers: [container],
    initContainers: [container],
    resources: container.resources,
    overhead: { cpu: '1m' },
    priority: 1,
    nodeSelector: {},
    tolerations: [{ operator: 'Exists' }],
    volumes: [{ name: 'v' }],
    affinity: {
      nodeAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [nodeTerm] },
        preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, preference: nodeTerm }],
      },
      podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] },
      podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] },
    },
    topologySpreadConstraints: [{ ...term, maxSkew: 1, minDomains: 1 }],
  },
};

/** Copies in which one field, at any depth, has a value of a wrong type. */
function* spoilt(value: any, path: string): Generator<[string, any]> {
  if (typeof value !== 'object') return;
  for (const key of Object.keys(value)) {
    const wrong = [null, typeof value[key] === 'string' ? 7 : 'text'].map((each) => [
      `${path}.${key} = ${JSON.stringify(each)}`,
      each,
    ]);
    for (const [where, part] of [...wrong, ...spoilt(value[key], `${path}.${key}`)])
      yield [
        where as string,
        Object.assign(Array.isArray(value) ? [...value] : { ...value }, { [key]: part }),
      ];
  }
}

const shape = { ...large, taints: [{ key: 'k', effect: 'NoSchedule' as const }] };
const good = pod('good', '1', { tolerations: [{ key: 'k' }] }, { labels: { app: 'web' } });

it.each<[string, (odd: any) => object]>([
  ['waiting', (odd) => ({ pods: [odd, good] })],
  [
    'bound',
    (odd) => ({ pods: [{ ...odd, spec: { ...odd.spec, nodeName: 'n' } }, good], nodes: [node({ shape })] }),
  ],
])('a malformed pod that is %s holds back no other', (_, stateWith) => {
  const faults = [...spoilt(WHOLE, '')].flatMap(([where, odd]) => {
    try {
      const made = planFor({ shapes: [shape], ...stateWith(odd) }, NOW);
      made.explain();
      return made.order.includes('default/good') ? [] : where;
    } catch (error) {
      return `${where}: ${String(error)}`;
    }
  });
  expect(faults).toEqual([]);
});

it('names the field that it cannot understand', () => {
  expect(planFor({ pods: [pod('odd', '1', { tolerations: [{ key: 7 }] })] }).unplaced).toEqual([
    { pod: 'default/odd', reason: expect.stringContaining('spec.tolerations[0].key') },
  ]);
});

it.each([['text'], [[null]]])(
  'a pod whose owners, gates or conditions are %j holds back no other',
  (wrong) => {
    const odd = [
      pod('owners', '1', {}, { ownerReferences: wrong }),
      pod('gates', '1', { schedulingGates: wrong }),
      { ...pod('conditions', '1'), status: { conditions: wrong as any } },
    ];
    expect(planFor({ pods: [...odd, good], nodes: [node({ shape: large })] }).order).toContain(
      'default/good',
    );
  },
);
