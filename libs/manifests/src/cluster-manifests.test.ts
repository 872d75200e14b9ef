import { describe, expect, it } from '@jest/globals';
import { readClusterManifests } from './cluster-manifests';
import { checkManagedFields } from './managed-fields';

const HEAD = 'apiVersion: ebbtide.dev/v1alpha1\nkind: Cluster\n';
const named = (name: string, rest = '') => `${HEAD}metadata:\n  name: ${name}\n${rest}`;
const read = (text: string) => readClusterManifests([{ name: 'f', text }]);

it('reads values as kubectl users write them', () => {
  const spec = `  labels: {live: true, v: 1.10}
spec:
  version: 1.30
  protected: yes
  externalSecrets: off
  idleAfter:
  backups: {every: never}
  scaling: {hold: 0, maxPricePerHour: 2.5, spare: {cpu: 2, memory: 1Gi}}`;
  expect(read(named('a', spec))[0]?.declaration).toEqual({
    name: 'a',
    labels: { live: 'true', v: '1.10' },
    version: '1.30',
    protected: true,
    externalSecrets: 'off',
    backups: { every: '0' },
    hold: '0',
    maxPricePerHour: 2.5,
    spare: { cpu: '2', memory: '1Gi' },
  });
});

it('reads documents, Lists, arrays and JSON', () => {
  const item = (name: string) => ({
    apiVersion: 'ebbtide.dev/v1alpha1',
    kind: 'Cluster',
    metadata: { name },
  });
  const list = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [item('b')] });
  const text = [named('a'), '# nothing', list, JSON.stringify([item('c')]), ''].join('\n---\n');
  expect(read(text).map(({ declaration }) => declaration.name)).toEqual(['a', 'b', 'c']);
});

it.each([
  [
    named('a', 'spec:\n  colour: red'),
    'line 6, spec.colour: this is not a field of a Cluster. The fields here are',
  ],
  [named('a', 'spec:\n  colour:'), 'line 6, spec.colour: this is not a field'],
  [named('a', 'spec:\n  maxnodes: 2'), 'Did you mean spec.scaling.maxNodes?'],
  [named('a', 'spec.ttl: 1h'), 'line 5, ["spec.ttl"]: this is not a field'],
  [named('a', 'spec:\n  __proto__: {}'), 'spec.__proto__: this is not a field'],
  [
    named('a', 'spec:\n  scaling:\n    maxNodes: 0'),
    'line 7, spec.scaling.maxNodes: must be a whole number from 1',
  ],
  [
    named('a', 'spec:\n  scaling:\n    spare: {cpu: x}'),
    'line 7, spec.scaling.spare.cpu: must be a quantity',
  ],
  [named('a', 'spec:\n  ttl: 3600'), 'line 6, spec.ttl: must be a duration'],
  [
    named('a', 'spec:\n  ttl: 1h\n  protected: true'),
    'line 6, spec.ttl: a cluster can have a TTL or be protected',
  ],
  [named('a', 'spec:\n  ttl: 9h\n  ttl: 1s'), 'line 7, spec.ttl: this is not valid YAML'],
  [named('a', 'spec: []'), 'line 5, spec: must be a mapping'],
  [named('a', '  labels: {pr: 0123}'), 'line 5, metadata.labels.pr: must be text'],
  [named('a', '  labels: {pr: a b}'), "line 5, metadata.labels.pr: a label's value must"],
  [named('A'), 'line 4, metadata.name: must be'],
  [HEAD, 'metadata.name: is missing'],
  [`${named('a')}---\n${named('a')}`, 'line 9, metadata.name: cluster a is already declared in f, line 1'],
  ['apiVersion: v1\nkind: Pod', 'line 2, kind: must be Cluster'],
  ['apiVersion: cluster.x-k8s.io/v1beta1\nkind: Cluster', 'line 1, apiVersion: must be ebbtide.dev/v1alpha1'],
  [Array.from({ length: 51 }, (_, at) => named(`c${at}`)).join('---\n'), 'limit of 50 clusters'],
])('refuses bad manifest %#', (text, message) => {
  expect(() => read(text)).toThrow(message);
});

describe('fields that an owner does not set', () => {
  const present: any = {
    apiVersion: 'ebbtide.dev/v1alpha1',
    kind: 'Cluster',
    metadata: {
      name: 'a',
      uid: 'u',
      generation: 2,
      resourceVersion: '7',
      labels: { 'ebbtide.dev/cluster-id': 'i' },
    },
    spec: {
      id: 'i',
      account: 'did:plc:a',
      storageLimit: '1Gi',
      expiresAt: 'noon',
      grants: [{ name: 'owner' }],
    },
    status: { phase: 'Ready' },
  };
  const printed = (metadata: object, spec: object) =>
    JSON.stringify({
      ...present,
      metadata: { ...present.metadata, ...metadata },
      spec: { ...present.spec, ...spec },
      status: {},
    });
  const check = (text: string, cluster = present) => checkManagedFields(read(text)[0]!, cluster);

  it('may be repeated as they were printed, also for a copy', () => {
    expect(check(printed({ resourceVersion: '6' }, {}))).toEqual([]);
    expect(check(printed({ name: 'b' }, { storageLimit: undefined }), null)).toEqual([]);
  });

  it('are ignored with a warning if the cluster has changed since', () => {
    expect(check(printed({ generation: 1 }, { expiresAt: 'dawn' }))).toEqual([
      expect.stringContaining('spec.expiresAt: this is ignored'),
    ]);
  });

  it.each([
    [printed({}, { storageLimit: '9Gi' }), 'spec.storageLimit: only the operator'],
    [printed({ uid: 'other' }, { suspended: false }), 'spec.suspended: only the operator'],
    [printed({ generation: 1 }, { account: 'did:plc:b' }), 'spec.account: only Ebbtide or its operator'],
    [printed({}, { expiresAt: 'dusk' }), 'Set spec.ttl to move it'],
    [printed({}, { grants: [] }), 'spec.grants: only Ebbtide'],
    [named('a', 'spec:\n  store: http://etcd'), 'line 6, spec.store: only Ebbtide'],
    [printed({}, { network: { pods: '10.80.0.0/12' } }), 'spec.network: only Ebbtide'],
    [named('a', '  namespace: default'), 'line 5, metadata.namespace: only Ebbtide'],
    [named('a', '  labels: {ebbtide.dev/cluster-id: j}'), 'this key is reserved'],
  ])('may not be changed: %#', (text, message) => {
    expect(() => check(text)).toThrow(message);
  });
});
