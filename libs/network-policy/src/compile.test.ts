import { finish } from '@ebbtide/time-slices';
import { describe, expect, it } from '@jest/globals';
import { compilePolicies } from './compile';
import { decodeUpdate, encodeUpdate } from './node-rules';
import { isOnPodNetwork } from './pods';
import { addressOf, rangesOfBlock } from './ranges';

const pod = (
  uid: string,
  nodeName: string,
  podIP?: string,
  { metadata = {}, spec = {}, status = {} } = {},
) => ({
  metadata: { uid, namespace: 'x', labels: { app: uid }, ...metadata },
  spec: { nodeName, containers: [], ...spec },
  status: { podIP, ...status },
});
const policy = (ingress: object[], name = 'p') => ({
  metadata: { namespace: 'x', name },
  spec: { podSelector: { matchLabels: { app: 'db' } }, policyTypes: ['Ingress'], ingress },
});
const fromWeb = policy([{ from: [{ podSelector: { matchLabels: { app: 'web' } } }] }]);
const db = pod('db', 'one', '10.128.1.2');

function compile(policies, pods, addresses?: Map<string, string>) {
  const nodes = [
    { name: 'one', slot: 1, rental: 'r1' },
    { name: 'two', slot: 2, rental: 'r2', addresses },
  ];
  return finish(
    compilePolicies({ policies, pods: pods.filter(isOnPodNetwork), nodes, namespaces: new Map([['x', {}]]) }),
  );
}

function allowedAtDatabase(web, addresses?: Map<string, string>) {
  return compile([fromWeb], [db, web], addresses).get('one')!.addressSets.flat(2).map(addressOf);
}

describe('a pod selector', () => {
  it("matches a pod by its address, which its node's agent knows first", () => {
    expect(allowedAtDatabase(pod('web', 'two', '10.128.2.9'))).toEqual(['10.128.2.9', '10.128.2.9']);
    expect(allowedAtDatabase(pod('web', 'two'), new Map([['web', '10.128.2.5']]))).toContain('10.128.2.5');
  });

  it.each([
    [
      'a mirror pod',
      pod('web', 'two', '10.128.2.9', { metadata: { annotations: { 'kubernetes.io/config.mirror': '' } } }),
    ],
    ["an address in another node's range", pod('web', 'two', '10.128.1.9')],
    ["its node's own address", pod('web', 'two', '10.127.0.2')],
    ['an address outside the cluster', pod('web', 'two', '203.0.113.1')],
    ["a pod on its host's network", pod('web', 'two', '10.128.2.9', { spec: { hostNetwork: true } })],
    ['a finished pod', pod('web', 'two', '10.128.2.9', { status: { phase: 'Succeeded' } })],
    ['a pod of a node that is not held', pod('web', 'three', '10.128.3.9')],
  ])('does not match %s', (_, web) => expect(allowedAtDatabase(web)).toEqual([]));
});

it('gives no rules to a pod whose namespace is not known yet', () => {
  const early = pod('early', 'one', undefined, { metadata: { namespace: 'new' } });
  expect(compile([], [db, early]).get('one')!.pods).toEqual({ db: {} });
});

it('finds a named port on a sidecar, and not on an init container that has ended', () => {
  const initContainers = [
    { name: 'proxy', restartPolicy: 'Always', ports: [{ name: 'sql', containerPort: 6432 }] },
    { name: 'migrate', ports: [{ name: 'sql', containerPort: 22 }] },
  ];
  const rules = compile(
    [policy([{ ports: [{ port: 'sql' }] }])],
    [pod('db', 'one', undefined, { spec: { initContainers } })],
  );
  expect(rules.get('one')!.filters).toEqual([
    { ports: [{ protocol: 'tcp', first: 6432, last: 6432, peers: 0 }] },
  ]);
});

it("tells a node nothing of other nodes' pods but the addresses that its own rules need", async () => {
  const rules = compile([fromWeb], [db, pod('web', 'two', '10.128.2.9')]).get('two')!;
  expect(rules).toEqual({
    hasPolicies: true,
    rentals: { 1: 'r1', 2: 'r2' },
    pods: { web: {} },
    filters: [],
    addressSets: [],
  });
  const update = { epoch: 'e', generation: 2, settled: 1, rules };
  expect(await decodeUpdate(await encodeUpdate(update))).toEqual(update);
});

it.each([
  ['10.0.0.9/29', [], ['10.0.0.8', '10.0.0.15']],
  ['0.0.0.0/0', ['0.0.0.0/1', '255.255.255.255/32'], ['128.0.0.0', '255.255.255.254']],
  ['10.0.0.0/24', ['10.0.0.16/28', '10.0.0.20/30'], ['10.0.0.0', '10.0.0.15', '10.0.0.32', '10.0.0.255']],
  ['::/0', [], []],
])('reads the block %s except %j', (cidr, except, ends) => {
  expect(rangesOfBlock(cidr, except).flat().map(addressOf)).toEqual(ends);
});

it.each([
  [400, 'pods on one'],
  [1_100, "cluster's"],
])('gives up on %i rules that overlap, whose compiled form would be too large', (length, subject) => {
  const ingress = Array.from({ length }, (_, index) => ({
    from: [{ ipBlock: { cidr: `${addressOf(index * 2)}/32` } }],
    ports: [{ port: index + 1, endPort: 65_535 }],
  }));
  expect(() => compile([policy(ingress)], [db])).toThrow(`${subject} `);
});
