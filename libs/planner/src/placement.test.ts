import { describe, expect, it } from '@jest/globals';
import type { Shape } from '@ebbtide/sdk';
import * as fc from 'fast-check';
import { afterRenting } from './plan';
import { NOW, planFor } from './testing';

const between = (min: number, max: number) => fc.integer({ min, max });
const request = fc.record({ cpu: between(0, 4_000), memory: between(0, 8_192) });
const shapes = fc
  .array(
    fc.record({ cpu: between(1, 8), gi: between(1, 16), pods: between(1, 6), pricePerHour: between(0, 99) }),
    { minLength: 1, maxLength: 3 },
  )
  .map((all) => all.map(({ gi, ...shape }, i): Shape => ({ ...shape, name: `s${i}`, memory: `${gi}Gi` })));

type Request = { cpu: number; memory: number };

function cluster(shapes: Shape[], requests: (Request & { priority?: number })[], maxNodes: number) {
  const pods = requests.map(({ cpu, memory, priority }, i) => ({
    metadata: { name: String(i) },
    spec: {
      priority,
      containers: [{ name: 'c', resources: { requests: { cpu: `${cpu}m`, memory: `${memory}Mi` } } }],
    },
  }));
  return { shapes, pods, maxNodes };
}

const SEEDED = { seed: 1, numRuns: Number(process.env.PROPERTY_RUNS ?? 60) };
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

/** The lowest price over every way to share out the pods. */
function cheapest(shapes: Shape[], requests: Request[]): number {
  const best = [0];
  const alone = [0];
  for (let set = 1; set < 1 << requests.length; set++) {
    const own = requests.filter((_, i) => set & (1 << i));
    alone[set] = Math.min(...shapes.filter((shape) => holds(shape, own)).map((shape) => shape.pricePerHour));
    best[set] = Infinity;
    for (let part = set; part > 0; part = (part - 1) & set)
      best[set] = Math.min(best[set], alone[part] + best[set ^ part]);
  }
  return best.at(-1)!;
}

const priceOf = (shapes: Shape[], rent: { shape: string }[]) =>
  total(rent.map(({ shape }) => named(shapes, shape).pricePerHour));
const indexOf = (name: string) => Number(name.split('/')[1]);

describe('a plan for plain pods', () => {
  const mixed = [shapes, fc.array(request, { maxLength: 9 }), between(1, 6)] as const;
  const budget = fc.option(between(0, 200), { nil: undefined, freq: 2 });

  it('accounts for each pod once, overfills no node, and keeps to the cap and the budget', () => {
    const many = fc.array(request, { maxLength: 16, size: 'max' });
    return fc.assert(
      fc.asyncProperty(
        shapes,
        many,
        between(1, 12),
        budget,
        async (shapes, requests, cap, maxPricePerHour) => {
          // A node that is draining takes nothing, and is still paid for.
          const nodes = [{ name: 'old', shape: shapes[0], state: 'draining' as const }];
          const ceiling = (maxPricePerHour ?? Infinity) + shapes[0].pricePerHour;
          const { rent, unplaced } = planFor({
            ...cluster(shapes, requests, cap + 1),
            nodes,
            maxPricePerHour: ceiling,
          });
          expect(rent.length).toBeLessThanOrEqual(cap);
          expect(priceOf(shapes, rent)).toBeLessThanOrEqual(maxPricePerHour ?? Infinity);
          expect([...rent.flatMap(({ pods }) => pods), ...unplaced.map(({ pod }) => pod)].sort()).toEqual(
            requests.map((_, i) => `default/${i}`).sort(),
          );
          for (const { shape, pods } of rent)
            expect(
              holds(
                named(shapes, shape),
                pods.map((name) => requests[indexOf(name)]),
              ),
            ).toBe(true);
          for (const { pod, reason } of unplaced)
            expect(reason).toMatch(
              shapes.some((shape) => holds(shape, [requests[indexOf(pod)]]))
                ? /max-(nodes|price)/
                : /^No shape/,
            );
        },
      ),
      { ...SEEDED, numRuns: SEEDED.numRuns >> 1 },
    );
  });

  it('serves the pod of the highest priority whenever the limits allow a node for it', () =>
    fc.assert(
      fc.asyncProperty(...mixed, request, budget, async (shapes, requests, cap, vip, maxPricePerHour) => {
        const state = cluster(shapes, [...requests, { ...vip, priority: 1 }], cap);
        const served = planFor({ ...state, maxPricePerHour }).order.includes(`default/${requests.length}`);
        expect(served).toBe(
          shapes.some((shape) => holds(shape, [vip]) && shape.pricePerHour <= (maxPricePerHour ?? Infinity)),
        );
      }),
      SEEDED,
    ));

  it('costs what the best of all packings costs, up to eight pods', () =>
    fc.assert(
      fc.asyncProperty(shapes, fc.array(request, { maxLength: 8, size: 'max' }), async (shapes, all) => {
        const requests = all.filter((one) => shapes.some((shape) => holds(shape, [one])));
        expect(priceOf(shapes, planFor(cluster(shapes, requests, 8)).rent)).toBe(cheapest(shapes, requests));
      }),
      SEEDED,
    ));

  it('finds the optimum under a cap for the replicas of one workload', () =>
    fc.assert(
      fc.asyncProperty(shapes, request, between(1, 7), between(1, 5), async (shapes, one, count, cap) => {
        const { rent, unplaced } = planFor(cluster(shapes, Array(count).fill(one), cap));
        expect([unplaced.length, priceOf(shapes, rent)]).toEqual(optimum(shapes, one, count, cap));
      }),
      SEEDED,
    ));

  it.each(['launching', 'ready'] as const)(
    'rents nothing more once its nodes are %s, and wants them all',
    (phase) =>
      fc.assert(
        fc.asyncProperty(...mixed, budget, async (shapes, requests, cap, maxPricePerHour) => {
          const state = { ...cluster(shapes, requests, cap), maxPricePerHour, holdMs: 0 };
          const first = planFor(state);
          const nodes = first.rent.map(({ shape }, i) => ({
            name: `n${i}`,
            shape: named(shapes, shape),
            state: phase,
          }));
          const second = planFor(
            { ...state, nodes },
            NOW,
            afterRenting(
              first,
              nodes.map(({ name }) => name),
              NOW,
            ),
          );
          expect([second.rent, second.release, second.order.toSorted()]).toEqual([
            [],
            [],
            first.order.toSorted(),
          ]);
        }),
        SEEDED,
      ),
  );

  it('costs the same and leaves as many waiting in whatever order the pods are listed', () =>
    fc.assert(
      fc.asyncProperty(...mixed, async (shapes, requests, cap) => {
        const [one, other] = [requests, requests.toReversed()].map((listed) => {
          const { rent, unplaced } = planFor(cluster(shapes, listed, cap));
          return [priceOf(shapes, rent), unplaced.length];
        });
        expect(one).toEqual(other);
      }),
      SEEDED,
    ));
});
