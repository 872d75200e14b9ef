import { expect, it } from '@jest/globals';
import { rentableShapes } from './rentable-shapes';

const plain = { name: 'plain', cpu: 1, memory: '1Gi', pods: 10, pricePerHour: 1 };
const shapes = [plain, { ...plain, name: 'large', disk: '80Gi' }];

it.each([
  ['2Gi', ['2Gi', '80Gi']],
  [undefined, [undefined, '80Gi']],
])('gives the disk %s only to shapes that have none', (nodeDisk, disks) => {
  const rentable = rentableShapes({ shapes, nodeDisk, scalePodsPerNode: undefined });
  expect(rentable.map(({ disk }) => disk)).toEqual(disks);
});
