import { isFinished } from '@ebbtide/pods';
import { describe, expect, it } from '@jest/globals';
import { node, ownedBy, planFor, pod, rented } from '../testing';

it.each([
  [undefined, true],
  [30, false],
  [0, true],
])(
  'a stopped pod with a deletion grace of %s is done with its node: %s',
  (deletionGracePeriodSeconds, done) => {
    expect(isFinished({ metadata: { deletionGracePeriodSeconds }, status: { phase: 'Succeeded' } })).toBe(
      done,
    );
  },
);

describe('a helper', () => {
  const annotations = { 'ebbtide.dev/not-demand': 'true' };
  const helper = (cpu: string, spec = {}) => pod('helper', cpu, spec, { annotations });

  it.each<[string, object, any]>([
    ['itself', { annotations }, {}],
    ['its namespace', {}, { namespaces: [{ metadata: { name: 'default', annotations } }] }],
    [
      'its Deployment',
      ownedBy('ReplicaSet'),
      {
        workloads: [
          { kind: 'ReplicaSet', metadata: { name: 'web', ...ownedBy('Deployment') } },
          { kind: 'Deployment', metadata: { name: 'web', annotations } },
        ],
      },
    ],
  ])('that is marked on %s neither rents nor keeps a node', (_, metadata, state) => {
    expect(planFor({ ...state, pods: [pod('p', '1', {}, metadata)] })).toMatchObject({
      rent: [],
      unplaced: [{ reason: expect.stringContaining('annotated ebbtide.dev/not-demand') }],
    });
    const bound = { pods: [pod('p', '1', { nodeName: 'n' }, metadata)], nodes: [node()], holdMs: 0 };
    expect(planFor({ ...state, ...bound }).release).toHaveLength(1);
  });

  it('is demand if the mark says false', () => {
    expect(
      rented({ pods: [pod('p', '1', {}, { annotations: { 'ebbtide.dev/not-demand': 'false' } })] }),
    ).toEqual(['small']);
  });

  it('takes room', () => {
    expect(rented({ pods: [helper('1', { nodeName: 'n' }), pod('p', '2')], nodes: [node()] })).toEqual([
      'small',
    ]);
  });

  it('gets no node of its own beside demand', () => {
    expect(planFor({ pods: [helper('2'), pod('p', '2')] }).rent).toMatchObject([{ pods: ['default/p'] }]);
  });

  it('does not take the room on a node from demand', () => {
    expect(planFor({ pods: [helper('2'), pod('p', '1')], nodes: [node()] })).toMatchObject({
      rent: [],
      order: ['default/p'],
    });
  });

  it('is demand while a custom resource waits for its operator', () => {
    const unreconciled = ['Certificate default/site'];
    expect(rented({ pods: [helper('1')], unreconciled })).toEqual(['small']);
    const kept = planFor({
      pods: [helper('1', { nodeName: 'n' })],
      nodes: [node()],
      holdMs: 0,
      unreconciled,
    });
    expect(kept.release).toEqual([]);
    expect(kept.explain().nodes[0].reason).toContain('Certificate default/site waits for its operator');
  });
});
