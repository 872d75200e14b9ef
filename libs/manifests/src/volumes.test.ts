import { expect, it } from '@jest/globals';
import { DEFAULT_CLASS, DURABLE } from '@ebbtide/sdk';
import { estimate } from './estimate';

const shapes = [
  { name: 'small', cpu: 2, memory: '4Gi', pods: 110, pricePerHour: 20 },
  { name: 'large', cpu: 8, memory: '16Gi', pods: 110, pricePerHour: 70 },
];
const shapesFor = (...objects: object[]) => {
  const { nodes, unplaced } = estimate([{ name: 'in', text: JSON.stringify(objects) }], { shapes });
  expect(unplaced).toEqual([]);
  return nodes.map(({ shape }) => shape);
};
const workload = (kind: string, fields: object, volumes: object[] = [], cpu = '10m') => ({
  kind,
  metadata: { name: 'web' },
  spec: { ...fields, template: { spec: { containers: [{ resources: { requests: { cpu } } }], volumes } } },
});
const stateful = (spec = {}) =>
  workload('StatefulSet', { replicas: 17, volumeClaimTemplates: [{ metadata: { name: 'data' }, spec }] });
const ephemeral = (spec = {}) =>
  workload('Deployment', { replicas: 17 }, [{ name: 'tmp', ephemeral: { volumeClaimTemplate: { spec } } }]);
const storageClass = (provisioner: string, annotations = {}) => ({
  kind: 'StorageClass',
  metadata: { name: 'own', annotations },
  provisioner,
});
const own = { storageClassName: 'own' };

it.each<[string, number, object[]]>([
  ['templates with no class', 2, [stateful()]],
  ['templates of the class durable', 2, [stateful({ storageClassName: 'durable' })]],
  ["templates of the tenant's own durable class", 2, [stateful(own), storageClass(DURABLE.driver)]],
  ['templates of another class', 1, [stateful(own), storageClass('example.com/nfs')]],
  ['templates under another default', 1, [stateful(), storageClass('x', { [DEFAULT_CLASS]: 'true' })]],
  ['ephemeral volumes with no class', 2, [ephemeral()]],
  ['ephemeral volumes of another class', 1, [ephemeral(own)]],
])('puts 17 pods with %s on %d nodes', (_, count, objects) => {
  expect(shapesFor(...objects)).toHaveLength(count);
});

it('puts pods that share a durable volume on one node, whatever node it is attached to now', () => {
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
  const pair = workload('Deployment', { replicas: 2 }, volumes, '1500m');
  const pvc = (spec: object) => ({ kind: 'PersistentVolumeClaim', metadata: { name: 'data' }, spec });
  const matchExpressions = [{ key: DURABLE.nodeLabel, operator: 'In', values: ['true'] }];
  const volume = {
    kind: 'PersistentVolume',
    metadata: { name: 'v' },
    spec: {
      csi: { driver: DURABLE.driver, volumeHandle: 'h' },
      nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions }] } },
    },
  };
  expect(shapesFor(pair, pvc({}))).toEqual(['large']);
  expect(shapesFor(pair, pvc({ volumeName: 'v' }), volume)).toEqual(['large']);
  expect(shapesFor(pair, pvc(own))).toEqual(['small', 'small']);
});
