import { ANNOTATIONS } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { nextMoves } from './surge';

const READY = { conditions: [{ type: 'Ready', status: 'True' }] };
const PODS: Record<string, object> = {
  here: { spec: { nodeName: 'a' }, status: READY },
  superseded: {
    metadata: { annotations: { [ANNOTATIONS.superseded]: 'abc' } },
    spec: { nodeName: 'a' },
    status: READY,
  },
  starting: { spec: { nodeName: 'b' } },
  elsewhere: { spec: { nodeName: 'b' }, status: READY },
};
const rolling = (maxSurge: number | string, maxUnavailable?: number | string) => ({
  rollingUpdate: { maxSurge, maxUnavailable },
});

function moves(replicas: number, strategy: object | undefined, pods: string, elsewhere = ['b']) {
  const all: any[] = pods.split(' ').map((kind) => ({ ...PODS[kind] }));
  const leaving = all.filter(({ spec }) => spec.nodeName === 'a');
  const deployment: any = { spec: { replicas, strategy } };
  return [...nextMoves({ deployment, all, leaving, elsewhere: new Set(elsewhere) }).values()];
}

it.each<[number, object | undefined, string, string]>([
  [1, undefined, 'here', 'supersede'],
  [1, rolling(0, 1), 'here', 'evict'],
  [1, rolling('0%', '25%'), 'here', 'evict'],
  [1, rolling('1%'), 'here', 'supersede'],
  [1, { type: 'Recreate' }, 'here', 'evict'],
  [2, undefined, 'here here', 'supersede wait'],
  [2, undefined, 'superseded here', 'wait wait'],
  [2, undefined, 'superseded here starting', 'wait wait'],
  [2, undefined, 'superseded here elsewhere', 'evict wait'],
  [2, undefined, 'here elsewhere', 'evict'],
  [4, rolling('50%'), 'here here here here', 'supersede supersede wait wait'],
  [3, rolling(0, 2), 'here here here', 'evict evict wait'],
  [2, rolling(0, 1), 'here starting', 'wait'],
  [2, { type: 'Recreate' }, 'here here', 'evict wait'],
  // In a rollout.
  [1, undefined, 'here starting', 'wait'],
  [1, undefined, 'superseded starting starting', 'reinstate'],
])('with %i replicas and the strategy %j, the pods "%s" do "%s"', (replicas, strategy, pods, expected) => {
  expect(moves(replicas, strategy, pods).map((move) => move.do)).toEqual(expected.split(' '));
});

it('answers a spent budget with a replacement only within the surge, and only if no replica is missing', () => {
  expect(moves(3, undefined, 'here here elsewhere')).toEqual([
    { do: 'evict', ifBudgetRefuses: 'supersede' },
    { do: 'evict' },
  ]);
  expect(moves(2, rolling(0, 1), 'here elsewhere')).toEqual([{ do: 'evict' }]);
  expect(moves(3, undefined, 'here starting elsewhere')).toEqual([{ do: 'evict' }]);
});

it('evicts no serving pod when the node of its replacements is lost', () => {
  expect(moves(2, undefined, 'superseded here', []).map((move) => move.do)).toEqual(['wait', 'wait']);
});
