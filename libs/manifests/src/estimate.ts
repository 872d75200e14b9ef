import { plan, priceOf } from '@ebbtide/planner';
import { COMMON_LABELS, type Shape } from '@ebbtide/sdk';
import { demandOf } from './demand';
import { Inventory } from './inventory';
import { Budget } from './limits';
import type { Source } from './sources';

export interface Terms {
  shapes: readonly Shape[];
  maxNodes?: number;
  maxPricePerHour?: number;
}

export interface Estimate {
  nodes: { shape: string; pods: string[] }[];
  unplaced: { pod: string; reason: string }[];
  pricePerHour: number;
}

/** What an empty cluster would rent for these manifests. `note` receives warnings about input that looks mistaken. */
export function estimate(
  sources: readonly Source[],
  { shapes, maxNodes = Infinity, maxPricePerHour }: Terms,
  note: (message: string) => void = () => undefined,
): Estimate {
  const budget = new Budget();
  const inventory = new Inventory(sources, budget);
  for (const warning of inventory.warnings) note(warning);
  if (inventory.nonObjects > 0) note(`Documents with no kind were skipped: ${inventory.nonObjects}.`);
  if (inventory.objects === 0) note('The input has no Kubernetes object.');
  const { state, refused } = demandOf(inventory, budget);
  const terms = { shapes, maxNodes, maxPricePerHour, holdMs: 0, commonLabels: COMMON_LABELS };
  const { rent, unplaced } = plan({ ...state, ...terms, nodes: [], zones: ['market'] }, 0);
  const byName = new Map(shapes.map((shape) => [shape.name, [{ shape }]]));
  return {
    nodes: rent.map(({ shape, pods }) => ({ shape, pods })),
    unplaced: [...refused, ...unplaced],
    pricePerHour: priceOf(rent.flatMap(({ shape }) => byName.get(shape) ?? [])),
  };
}
