import { expect, it } from '@jest/globals';
import { DURABLE, LABELS } from '@ebbtide/sdk';
import { dependsOnZones } from './zones';

const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
const inZone = { matchExpressions: [{ key: LABELS.zone, operator: 'In', values: ['a'] }] };
const canMount = { matchExpressions: [{ key: DURABLE.nodeLabel, operator: 'In', values: ['true'] }] };

it.each<[string, boolean, string, any]>([
  ['a durable volume', false, DURABLE.driver, canMount],
  ['a durable volume that a tenant tied to a zone', true, DURABLE.driver, inZone],
  ["another driver's volume", true, 'example.com/disks', inZone],
])('asks for zones for a pod with %s: %s', (_, asks, driver, term) => {
  const spec = {
    csi: { driver, volumeHandle: 'h' },
    nodeAffinity: { required: { nodeSelectorTerms: [term] } },
  };
  expect(
    dependsOnZones({
      pods: [{ spec: { containers: [], volumes } }],
      volumeClaims: [{ metadata: { name: 'data' }, spec: { volumeName: 'v' } }],
      volumes: [{ metadata: { name: 'v' }, spec }],
    }),
  ).toBe(asks);
});
