import { expect, it } from '@jest/globals';
import { kindWorkers } from './kind-nodes';

it.each([
  [2, ['c-worker', 'c-worker2', 'c-worker3', 'c-worker4']],
  [4, ['c-worker', 'c-worker2']],
  [64, ['c-worker', 'c-worker2']],
])('gives kind at least 8 CPUs and two workers on %i cores, named as kind names them', (cores, names) => {
  expect(kindWorkers('c', cores)).toEqual(names);
});
