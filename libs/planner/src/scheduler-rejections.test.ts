import { expect, it } from '@jest/globals';
import { NO_MEMORY } from './memory';
import { afterRenting } from './plan';
import type { ExistingNode } from './state';
import { node, planFor, pod } from './testing';

const conditions = [{ type: 'PodScheduled', status: 'False', message: 'a plug-in said no' }];

/** Twenty minutes in which every node is Ready at once, and the pod is never bound. */
function waitInVain(status: object) {
  const pods = [{ ...pod('p', '1'), status }];
  let nodes: ExistingNode[] = [];
  let memory = NO_MEMORY;
  let rentals = 0;
  for (let now = 0; now < 1_200_000; now += 10_000) {
    const next = planFor({ pods, nodes }, now, memory);
    const names = next.rent.map(() => `n${++rentals}`);
    memory = afterRenting(next, names, now);
    nodes = nodes.filter(({ name }) => !next.release.some((each) => each.node === name));
    nodes.push(...names.map((name) => node({ name })));
  }
  return { rentals, nodes, unplaced: planFor({ pods, nodes }, 1_200_000, memory).unplaced };
}

it('stops renting after three nodes did not take a pod, releases them, and quotes the scheduler', () => {
  expect(waitInVain({ conditions })).toEqual({
    rentals: 3,
    nodes: [],
    unplaced: [{ pod: 'default/p', reason: expect.stringMatching(/^3 nodes.*a plug-in said no/) }],
  });
});

it('does not count a node as failed while the scheduler has not looked at the pod', () => {
  expect(waitInVain({})).toMatchObject({ rentals: 1, nodes: [{ name: 'n1' }], unplaced: [] });
});
