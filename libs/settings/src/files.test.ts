import { generateKeyPairSync } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { fileURLToPath } from 'node:url';
import { afterAll, describe, expect, it } from '@jest/globals';
import { CATALOG } from './catalog';
import { readSettings, type Environment } from './read';
import { CONTROL_PLANE_PROGRAMS, NODE_BUNDLE_FILE } from './versions-folder';

const folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-settings-'));
afterAll(() => fs.rmSync(folder, { recursive: true }));

function file(content: string | object, name = 'file') {
  const path = join(folder, name);
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content), { mode: 0o755 });
  return path;
}

describe('the bootstrap manifest', () => {
  const read = (content: string | object) =>
    readSettings({ EBBTIDE_BOOTSTRAP: file(content) }, ['bootstrap']).bootstrap;
  const map = (name: string) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name, labels: { a: 'b' } },
    data: { c: 'd' },
  });
  const list = (...items: object[]) => ({ apiVersion: 'v1', kind: 'List', items });

  it('lets viewers and editors read Nodes, unless another is given', () => {
    expect(readSettings({}, ['bootstrap']).bootstrap).toMatchObject([
      { kind: 'ClusterRole', rules: [{ resources: ['nodes'] }] },
    ]);
    expect(read('# Nothing.\n')).toEqual([]);
  });

  it('gives the objects of all documents and Lists, whole and in order', () => {
    const text = [map('a'), list(map('b'), list(map('c')))]
      .map((each) => JSON.stringify(each))
      .join('\n---\n---\n');
    expect(read(text)).toEqual([map('a'), map('b'), map('c')]);
  });

  it.each<[string, string | object]>([
    ['must be a YAML file', 'a: ['],
    ['object 2 is not valid: metadata.name', list(map('a'), { ...map('b'), metadata: {} })],
    ['object 1 is not valid: apiVersion', { ...map('a'), apiVersion: undefined }],
    ['ConfigMap a twice', list(map('a'), map('a'))],
    ['at most 200 objects', list(...Array.from({ length: 201 }, (_, index) => map(`m${index}`)))],
    ['at most 1048576 bytes', '#'.repeat(2 ** 20 + 1)],
  ])('is refused with "%s"', (fault, content) => expect(() => read(content)).toThrow(fault));
});

describe('the audit policy', () => {
  const read = (path: string) => readSettings({ EBBTIDE_AUDIT_POLICY: path }, ['auditPolicy']).auditPolicy;
  const policy = (...rules: object[]) => ({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules });

  it('is given as JSON', () => {
    const example = fileURLToPath(new URL('../../../examples/audit-policy.yaml', import.meta.url));
    expect(JSON.parse(read(example)!).rules[0]).toEqual({
      level: 'None',
      userGroups: ['system:masters', 'system:nodes'],
    });
  });

  it.each<[string, object]>([
    ['at least one rule', policy()],
    ['apiVersion', { ...policy({ level: 'None' }), apiVersion: 'audit.k8s.io/v1beta1' }],
    ['rules[0].level', policy({ level: 'Everything' })],
    ['rules[0].omitStages[0]', policy({ level: 'None', omitStages: ['Start'] })],
    ['"verb"', policy({ level: 'None', verb: ['get'] })],
    ['without a version', policy({ level: 'None', resources: [{ group: 'apps/v1' }] })],
    ['needs resources', policy({ level: 'None', resources: [{ resourceNames: ['a'] }] })],
    ['only at its end', policy({ level: 'None', nonResourceURLs: ['/*/a'] })],
    ['beside resources', policy({ level: 'None', nonResourceURLs: ['*'], namespaces: ['a'] })],
  ])('is refused with "%s"', (fault, content) => expect(() => read(file(content))).toThrow(fault));
});

it('takes a folder of versions only if each is whole, and one that could be offered', () => {
  const path = join(folder, 'versions');
  const read = () => readSettings({ EBBTIDE_KUBE_VERSIONS_DIR: path }, ['kubeVersionsDir']).kubeVersionsDir;
  file('', 'versions/README');
  expect(read).toThrow(/must have a folder for at least one of 1\.32, .*1\.37/);
  for (const name of ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'])
    file('', `versions/1.33/${name}`);
  expect(read).toThrow('1.33/node-bundle.tgz must be');
  file('', 'versions/1.33/node-bundle.tgz');
  expect(read()).toEqual({ path, minors: ['1.33'] });
  file('', 'versions/1.31/kube-apiserver');
  expect(read).toThrow('and none for 1.31');
});

it('takes each version from one place, and needs no particular one', () => {
  const read = (env: Environment) => () =>
    readSettings(env, ['kubeVersionsDir', 'nodeBundle', 'kubeApiserver']).kubeVersionsDir?.minors;
  const folderWith = (minor: string) => {
    for (const name of [...CONTROL_PLANE_PROGRAMS, NODE_BUNDLE_FILE])
      file('', `only-${minor}/${minor}/${name}`);
    return { EBBTIDE_KUBE_VERSIONS_DIR: join(folder, `only-${minor}`) };
  };
  const named = { EBBTIDE_NODE_BUNDLE: file('', 'bundle.tgz'), EBBTIDE_KUBE_APISERVER: process.execPath };
  expect(read(folderWith('1.37'))()).toEqual(['1.37']);
  expect(read(folderWith('1.34'))()).toEqual(['1.34']);
  expect(read({ ...folderWith('1.35'), ...named })()).toEqual(['1.35']);
  expect(read({})).toThrow('EBBTIDE_KUBE_VERSIONS_DIR or EBBTIDE_NODE_BUNDLE is required.');
  expect(read({ ...folderWith('1.34'), ...named })).toThrow('EBBTIDE_NODE_BUNDLE must be unset');
  expect(read({ ...named, EBBTIDE_KUBE_APISERVER: '' })).toThrow('must be set together');
});

it('names a version that is unknown or lacks a node bundle, under the kubernetes runtime', () => {
  const programs = Object.fromEntries(CONTROL_PLANE_PROGRAMS.map((name) => [name, name]));
  const read = (minor: string) => () =>
    readSettings(
      {
        EBBTIDE_RUNTIME: 'kubernetes',
        EBBTIDE_NODE_BUNDLES: join(folder, 'bundles'),
        [CATALOG.pods.variable]: file(JSON.stringify({ images: { [minor]: programs } }), 'pods.yaml'),
      },
      ['nodeBundles', 'pods'],
    );
  file('', 'bundles/1.36.tgz');
  expect(Object.keys(read('1.36')().nodeBundles)).toEqual(['1.36']);
  expect(read('1.35')).toThrow('a Kubernetes version that has a node bundle: 1.36.');
  expect(read('1.99')).toThrow('1.99');
  file('', 'bundles/1.98.tgz');
  expect(read('1.36')).toThrow('and none for 1.98');
});

it("refuses a key that is not its certificate's", () => {
  const key = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
  const env = {
    EBBTIDE_TLS_CERT: file(rootCertificates[0]!, 'cert'),
    EBBTIDE_TLS_KEY: file(String(key), 'key'),
  };
  expect(() => readSettings(env, ['tlsCert', 'tlsKey'])).toThrow('EBBTIDE_TLS_KEY must be the key of');
});
