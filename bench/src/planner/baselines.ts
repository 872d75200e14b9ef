import { allocatable, LABELS, MEBIBYTE, type Shape } from '@ebbtide/sdk';
import { appOf, ZONES, type Want } from './workload';

// Written apart from the planner, and sharing no code with it.

interface Size {
  cpu: number;
  memory: number;
  pods: number;
}

interface Box extends Size {
  price: number;
  zone: string | undefined;
}

function boxesOf(shapes: readonly Shape[]): Box[] {
  return shapes
    .map((shape) => ({
      ...allocatable(shape),
      memory: allocatable(shape).memory / MEBIBYTE,
      price: shape.pricePerHour,
      zone: shape.labels?.[LABELS.zone],
    }))
    .sort((a, b) => a.price - b.price);
}

function sum(wants: readonly Want[]): Size {
  return {
    cpu: wants.reduce((all, { cpu }) => all + cpu, 0),
    memory: wants.reduce((all, { memory }) => all + memory, 0),
    pods: wants.length,
  };
}

function cheapest(boxes: readonly Box[], { cpu, memory, pods }: Size, zone?: string): Box | undefined {
  return boxes.find(
    (box) => cpu <= box.cpu && memory <= box.memory && pods <= box.pods && (zone ?? box.zone) === box.zone,
  );
}

/** Any weighting of the resources gives a lower bound, and the best one is the optimum of the linear relaxation. */
export function lowerBound(wants: readonly Want[], shapes: readonly Shape[]): number {
  const [total, boxes] = [sum(wants), boxesOf(shapes)];
  const bound = (a: number, b: number): number =>
    1 /
    Math.max(
      ...boxes.map(
        ({ cpu, memory, pods, price }) =>
          ((a * cpu) / total.cpu + (b * memory) / total.memory + ((1 - a - b) * pods) / total.pods) / price,
      ),
    );
  const peak = (to: number, of: (at: number) => number): number => {
    let [low, high] = [0, to];
    while (high - low > 1e-5) {
      const third = (high - low) / 3;
      if (of(low + third) < of(high - third)) low += third;
      else high -= third;
    }
    return of(low);
  };
  return peak(1, (a) => peak(1 - a, (b) => bound(a, b)));
}

/** Over every partition of a few plain pods. */
export function optimum(wants: readonly Want[], shapes: readonly Shape[]): number {
  const boxes = boxesOf(shapes);
  const search = (rest: readonly Want[], groups: Want[][]): number => {
    const [next, ...others] = rest;
    if (!next)
      return groups.reduce((price, group) => price + (cheapest(boxes, sum(group))?.price ?? Infinity), 0);
    return Math.min(
      ...[...groups, []].map((group) =>
        search(others, [...groups.filter((each) => each !== group), [...group, next]]),
      ),
    );
  };
  return search(wants, []);
}

/**
 * The better of two ways: a new node is the cheapest that holds its first pod, or it may grow to any shape of
 * its zone. Either way each node ends as the cheapest shape that holds its pods.
 */
export function firstFitDecreasing(wants: readonly Want[], shapes: readonly Shape[]): number {
  const boxes = boxesOf(shapes);
  const sorted = wants.toSorted((a, b) => b.cpu - a.cpu || b.memory - a.memory);
  const run = (grows: boolean): number => {
    const nodes: { load: Size; box: Box; apps: Set<string> }[] = [];
    const dealt = new Map<string, number>();
    for (const want of sorted) {
      const app = appOf(want);
      const turn = dealt.get(app) ?? 0;
      dealt.set(app, turn + 1);
      const zone = {
        'zone spread': ZONES[turn % ZONES.length],
        'zone affinity': ZONES[want.group.charCodeAt(0) % ZONES.length],
      }[want.sort as string];
      const alone = want.sort.startsWith('host');
      const withIt = ({ cpu, memory, pods }: Size): Size => ({
        cpu: cpu + want.cpu,
        memory: memory + want.memory,
        pods: pods + 1,
      });
      let node = nodes.find(
        ({ load, box, apps }) =>
          !(alone && apps.has(app)) &&
          (zone ?? box.zone) === box.zone &&
          load.pods < box.pods &&
          cheapest(grows ? boxes : [box], withIt(load), box.zone),
      );
      if (!node)
        nodes.push(
          (node = { load: sum([]), box: cheapest(boxes, sum([want]), zone) as Box, apps: new Set() }),
        );
      node.load = withIt(node.load);
      node.apps.add(app);
    }
    return nodes.reduce(
      (price, { load, box }) => price + (cheapest(boxes, load, box.zone)?.price ?? Infinity),
      0,
    );
  };
  return Math.min(run(false), run(true));
}
