import { LABELS } from '../names';
import type { Shape } from './shape';

/** The labels of every Node. The node bundle is built for the architecture that the services run on. */
export const COMMON_LABELS = {
  'kubernetes.io/os': 'linux',
  'kubernetes.io/arch': process.arch === 'x64' ? 'amd64' : process.arch,
  'beta.kubernetes.io/os': 'linux',
  'beta.kubernetes.io/arch': process.arch === 'x64' ? 'amd64' : process.arch,
  [LABELS.region]: 'market',
};

/** The labels that every node of this shape carries. */
export function shapeLabels(shape: Shape): Record<string, string> {
  return { ...shape.labels, [LABELS.instanceType]: shape.name };
}
