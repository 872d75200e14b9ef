import { describe, expect, it } from '@jest/globals';
import type { Shape } from '@ebbtide/sdk';
import * as fc from 'fast-check';
import { place } from './placement';
import type { ClusterState } from './state';

const between = (min: number, max: number) => fc.integer({ min, max });
const request = fc.record({ cpu: between(0, 4_000), memory: between(0, 8_192) });
const shapes = fc
  .array(
    fc.record({ cpu: between(1, 8), gi: between(1, 16), pods: between(1, 6), pricePerHour: between(0, 99) }),
    { minLength: 1, maxLength: 3 },
  )
  .map((all) => all.map(({ gi, ...shape }, i): Shape => ({ ...shape, name: `s${i}`, memory: `${gi}Gi` })));

type Request = { cpu: number; memory: number };

function cluster(shapes: Shape[], requests: Request[], maxNodes: number): ClusterState {
  const pods = requests.map(({ cpu, memory }, i) => ({
    metadata: { name: String(i) },
    spec: { containers: [{ name: 'c', resources: { requests: { cpu: `${cpu}m`, memory: `${memory}Mi` } } }] },
  }));
  return {
    shapes,
    pods,
    maxNodes,
    daemons: [],
    nodes: [],
    commonLabels: {},
    holdMs: 0,
    idleSince: new Map(),
  };
}

const total = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);
const named = (shapes: Shape[], name: string) => shapes.find((shape) => shape.name === name)!;
const holds = (shape: Shape, requests: Request[]) =>
  requests.length <= shape.pods &&
  total(requests.map(({ cpu }) => cpu)) <= shape.cpu * 1_000 &&
  total(requests.map(({ memory }) => memory)) <= parseInt(shape.memory) * 1_024;

/** The fewest pods left out and then the lowest price, over every way to share out pods that are alike. */
function optimum(shapes: Shape[], one: Request, count: number, nodes: number): [number, number] {
  const outcomes: [number, number][] = [[count, 0]];
  for (const shape of nodes > 0 ? shapes : []) {
    for (let taken = 1; taken <= count && holds(shape, Array(taken).fill(one)); taken++) {
      const [left, price] = optimum(shapes, one, count - taken, nodes - 1);
      outcomes.push([left, price + shape.pricePerHour]);
    }
  }
  return outcomes.sort((a, b) => a[0] - b[0] || a[1] - b[1])[0]!;
}

describe('place', () => {
  const mixed = [shapes, fc.array(request, { maxLength: 9 }), between(1, 6)] as const;

  it('accounts for each pod once, overfills no node, and keeps to the cap', async () => {
    await fc.assert(
      fc.asyncProperty(...mixed, async (shapes, requests, cap) => {
        const { rent, unplaced } = place(cluster(shapes, requests, cap));
        expect(rent.length).toBeLessThanOrEqual(cap);
        expect([...rent.flatMap(({ pods }) => pods), ...unplaced.map(({ pod }) => pod)].sort()).toEqual(
          requests.map((_, i) => `default/${i}`),
        );
        for (const { shape, pods } of rent) {
          const taken = pods.map((name) => requests[Number(name.split('/')[1])]!);
          expect(holds(named(shapes, shape), taken)).toBe(true);
        }
      }),
    );
  });

  it('finds the optimum for the replicas of one workload', async () => {
    await fc.assert(
      fc.asyncProperty(shapes, request, between(1, 7), between(1, 5), async (shapes, one, count, cap) => {
        const { rent, unplaced } = place(cluster(shapes, Array(count).fill(one), cap));
        const price = total(rent.map(({ shape }) => named(shapes, shape).pricePerHour));
        expect([unplaced.length, price]).toEqual(optimum(shapes, one, count, cap));
      }),
    );
  });

  it('rents nothing more while the nodes that it rented are coming, and wants them all', async () => {
    await fc.assert(
      fc.asyncProperty(...mixed, async (shapes, requests, cap) => {
        const state = cluster(shapes, requests, cap);
        const first = place(state);
        const nodes = first.rent.map(({ shape }, i) => ({
          name: `n${i}`,
          shape: named(shapes, shape),
          state: 'coming' as const,
        }));
        const second = place({ ...state, nodes });
        expect([second.rent, second.unplaced, second.busy.size]).toEqual([[], first.unplaced, nodes.length]);
      }),
    );
  });

  it('does not depend on the order in which pods are listed', async () => {
    await fc.assert(
      fc.asyncProperty(...mixed, async (shapes, requests, cap) => {
        const state = cluster(shapes, requests, cap);
        expect(place({ ...state, pods: state.pods.toReversed() })).toEqual(place(state));
      }),
    );
  });
});
