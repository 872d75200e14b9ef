import { generateKeyPairSync } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { fileURLToPath } from 'node:url';
import { afterAll, describe, expect, it } from '@jest/globals';
import { readSettings } from './read';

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
  expect(read).toThrow('must have a folder for 1.32 or 1.33.');
  for (const name of ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'])
    file('', `versions/1.33/${name}`);
  expect(read).toThrow('1.33/node-bundle.tgz must be');
  file('', 'versions/1.33/node-bundle.tgz');
  expect(read()).toEqual({ path, minors: ['1.33'] });
  file('', 'versions/1.34/kube-apiserver');
  expect(read).toThrow('and none for 1.34');
});

it("refuses a key that is not its certificate's", () => {
  const key = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
  const env = {
    EBBTIDE_TLS_CERT: file(rootCertificates[0]!, 'cert'),
    EBBTIDE_TLS_KEY: file(String(key), 'key'),
  };
  expect(() => readSettings(env, ['tlsCert', 'tlsKey'])).toThrow('EBBTIDE_TLS_KEY must be the key of');
});
