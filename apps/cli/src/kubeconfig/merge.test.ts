import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ensureStackPrograms } from '@ebbtide/toolchain';
import { afterAll, beforeEach, describe, expect, it } from '@jest/globals';
import { configPaths } from './config-file';
import type { Access } from './entries';
import { merge } from './merge';

const programs = await ensureStackPrograms();
const root = fs.mkdtempSync(join(tmpdir(), 'ebbtide-test-'));
let folder: string;
let path: string;
beforeEach(() => void (path = join((folder = fs.mkdtempSync(join(root, 'case-'))), 'config')));
afterAll(() => fs.rmSync(root, { recursive: true }));

const ACCESS: Access = {
  name: 'dev',
  grant: 'owner',
  server: 'https://127.0.0.1:1/dev',
  ca: 'Y2E=',
  token: 'first',
};
const read = (file = path) => fs.readFileSync(file, 'utf8');
const kubectl = (paths: string[], ...args: string[]) =>
  execFileSync(programs.kubectl, ['config', ...args], {
    env: { KUBECONFIG: paths.join(':') },
    encoding: 'utf8',
  });
const view = (...paths: string[]) => JSON.parse(kubectl(paths, 'view', '--raw', '-o', 'json'));
const named = (entries: any[], name: string) => entries.find((entry) => entry.name === name);

function without(config: any, name: string) {
  const others = (entries: any[] | null) => (entries ?? []).filter((entry) => entry.name !== name);
  return {
    clusters: others(config.clusters),
    users: others(config.users),
    contexts: others(config.contexts),
  };
}

/** Whether `after` is `before` with insertions only. */
function onlyGrew(before: string, after: string) {
  let kept = 0;
  for (const unit of after.split('')) if (unit === before[kept]) kept++;
  return kept === before.length;
}

const USUAL = `# My clusters.
apiVersion: v1
clusters:
- cluster:
    insecure-skip-tls-verify: yes   # YAML 1.1
    server: 'https://127.0.0.1:2'
  name: work
  # The end of work.

# Who is where.
contexts:
- context: {cluster: work, user: work, namespace: "007"}
  name: work
current-context: work
extensions:
- name: tool
  extension: {mode: 0644, big: 12345678901234567890, day: 2001-01-01, on: off}
kind: Config
unknown: [1_000, ~]
users:
- name: work
  user:
    token: |+
      secret

`;
const JSON_CONFIG = {
  kind: 'Config',
  apiVersion: 'v1',
  clusters: [{ name: 'work', cluster: { server: 'https://127.0.0.1:2' } }],
  users: [],
};

describe('merging into a file', () => {
  it.each([
    ['comments, YAML 1.1 scalars and unknown fields', USUAL],
    ['CRLF and a BOM', `\uFEFF${USUAL.replaceAll('\n', '\r\n')}`],
    ['indented lists and document marks', `%YAML 1.1\n---\n${USUAL.replace(/^(?=[- ])/gm, '    ')}...\n`],
    ['a second document', `${USUAL}---\nclusters: 7\n`],
    ['no last newline', 'users:\n- name: work\n  user: {token: secret} # mine'],
    ['anchors', 'users: &all\n- name: a\n  user: &u {token: secret}\n- name: b\n  user:\n    <<: *u\n'],
    ['flow lists', 'users: [{name: a, user: {}}, ] # mine\nclusters: [ # none\n  ]\n'],
    ['keys with no value', 'clusters:\ncontexts: # none\ncurrent-context: # none\nusers:'],
    ['an indented top', '  kind: Config\n  users:\n  -\n    name: a\n'],
    ['nothing', ''],
    ['only a comment', '# Later.'],
    ['only a document mark', '---\n'],
    ['JSON', JSON.stringify(JSON_CONFIG, null, '\t')],
    ['JSON on one line', JSON.stringify(JSON_CONFIG).replace('[]', '[{"name":"a"}]')],
    ['an empty JSON object', '{}'],
  ])('only adds to one with %s', async (_, before) => {
    fs.writeFileSync(path, before);
    const old = view(path);
    await merge([path], ACCESS);
    const [after, now] = [read(), view(path)];
    expect(onlyGrew(before, after)).toBe(true);
    expect(without(now, 'dev')).toEqual(without(old, 'dev'));
    expect(now['current-context']).toBe(old['current-context'] || 'dev');
    expect(named(now.contexts, 'dev').context).toMatchObject({ cluster: 'dev', user: 'dev' });
    expect(named(now.clusters, 'dev').cluster.server).toBe(ACCESS.server);
    expect(named(now.users, 'dev').user.token).toBe('first');
    if (before.startsWith('{')) expect(JSON.parse(after).contexts).toHaveLength(1);
    if (before.includes('\r')) expect(after).not.toMatch(/[^\r]\n/);

    await merge([path], { ...ACCESS, token: 'second' });
    expect(read()).toBe(after.replace('first', 'second'));
  });

  it('fills the empty values that kubectl writes', async () => {
    fs.writeFileSync(path, 'clusters: null # a\ncontexts: []\ncurrent-context: ""\nkind: Config\nusers: ~\n');
    expect(await merge([path], ACCESS)).toMatchObject({ context: 'dev', current: true });
    expect(read()).toMatch(/^clusters: # a\n- name: "dev"\n/);
    expect(kubectl([path], 'view', '--minify', '--raw')).toContain('token: first');
  });

  it('recognises its entries by a mark of format 1, as it was first written', async () => {
    const before = read(join(import.meta.dirname, '../../fixtures/kubeconfig-1.yaml'));
    fs.writeFileSync(path, before);
    expect(await merge([path], { ...ACCESS, token: 'second' })).toMatchObject({ context: 'dev' });
    expect(read()).toBe(before.replace('first', 'second'));
  });

  it('keeps UTF-16', async () => {
    fs.writeFileSync(path, `\uFEFF${USUAL}`, 'utf16le');
    await merge([path], ACCESS);
    expect(onlyGrew(`\uFEFF${USUAL}`, fs.readFileSync(path, 'utf16le'))).toBe(true);
    expect(view(path).contexts).toHaveLength(2);
  });

  it.each(['no', '0o17', '1e3'])('keeps the name %s a string', async (name) => {
    await merge([path], { ...ACCESS, name });
    expect(kubectl([path], 'current-context')).toBe(`${name}\n`);
  });

  it("knows its entries after kubectl rewrote them, and keeps the user's changes", async () => {
    await merge([path], ACCESS);
    kubectl([path], 'set-context', 'dev', '--namespace=shop');
    kubectl([path], 'set-cluster', 'dev', '--insecure-skip-tls-verify');
    const before = read();
    await merge([path], { ...ACCESS, token: 'second' });
    expect(read()).toBe(before.replace('first', '"second"'));
  });

  it.each([
    ['a user', 'users:\n- name: dev\n  user: {token: theirs}\n'],
    ['a context', 'contexts:\n- name: dev\n  context: {cluster: work}\n'],
    ['a missing user of a context', 'contexts:\n- name: work\n  context: {cluster: work, user: dev}\n'],
  ])('takes another name if %s has it', async (_, before) => {
    fs.writeFileSync(path, before);
    const old = view(path);
    for (const token of ['first', 'second'])
      expect((await merge([path], { ...ACCESS, token })).context).toBe('dev-2');
    expect(without(view(path), 'dev-2')).toEqual(without(old, 'dev-2'));
  });

  it('keeps clusters of one name on two gateways apart, also when they come at once', async () => {
    const servers = [1, 2, 3].map((port) => `https://127.0.0.1:${port}/dev`);
    await Promise.all(servers.map((server) => merge([path], { ...ACCESS, server })));
    expect(view(path).clusters.map(({ cluster }: any) => cluster.server)).toEqual(servers);
  });

  it.each([
    ['users:\n- token: "secret\n  a: [', /not valid YAML or JSON \(line \d/],
    ['users: []\nusers: []\n', /line 2: duplicated mapping key/],
    ['secret', /not a map/],
    ['kind: Pod\n', /kind is not Config/],
    ['users: {a: secret}\n', /users are not a list/],
    ['users: *secret\n', /alias/],
    ['users: &all\n- name: a\nspare: *all\n', /anchors/],
    [Buffer.from('# caf\xe9\n', 'latin1'), /not UTF-8/],
    [`# ${'x'.repeat(4 * 2 ** 20)}`, /larger than 4 MiB/],
  ])('refuses file %#, untouched and unquoted', async (content, message) => {
    fs.writeFileSync(path, content);
    const refusal = await merge([path], ACCESS).then(JSON.stringify, String);
    expect(refusal).toMatch(message);
    expect(refusal).not.toContain('secret');
    expect(fs.readFileSync(path).equals(Buffer.from(content))).toBe(true);
    expect(fs.readdirSync(folder)).toEqual(['config']);
  });
});

describe('the file itself', () => {
  const modeOf = (file: string) => fs.statSync(file).mode & 0o777;

  it('is private when it is new', async () => {
    const paths = configPaths({ HOME: folder, KUBECONFIG: '' });
    expect(await merge(paths, ACCESS)).toMatchObject({ file: join(folder, '.kube/config'), exposed: false });
    expect(modeOf(paths[0]!)).toBe(0o600);
  });

  it('keeps its mode, and stays behind its link, even one that led nowhere', async () => {
    const real = join(folder, 'dotfiles/kube');
    fs.symlinkSync('dotfiles/kube', path);
    await merge([path], ACCESS);
    fs.chmodSync(real, 0o664);
    expect((await merge([path], { ...ACCESS, token: 'second' })).exposed).toBe(true);
    expect([fs.readlinkSync(path), modeOf(real)]).toEqual(['dotfiles/kube', 0o664]);
    expect(read(real)).toContain('second');
  });

  it.each([
    [/read-only/, () => fs.chmodSync(path, 0o400)],
    [/hard links/, () => fs.linkSync(path, join(folder, 'twin'))],
    [/another program holds .*config\.lock/, () => fs.writeFileSync(`${path}.lock`, '')],
  ])('is left alone: %s', async (message, prepare) => {
    fs.writeFileSync(path, USUAL);
    prepare();
    const names = fs.readdirSync(folder);
    await expect(merge([path], ACCESS, 50)).rejects.toThrow(message);
    expect([read(), fs.readdirSync(folder)]).toEqual([USUAL, names]);
  });

  it("is read again after kubectl's lock is gone", async () => {
    fs.writeFileSync(`${path}.lock`, '');
    const merging = merge([path], ACCESS);
    fs.writeFileSync(path, USUAL);
    fs.rmSync(`${path}.lock`);
    expect((await merging).current).toBe(false);
    expect(view(path).contexts).toHaveLength(2);
  });
});

describe('a KUBECONFIG of several files', () => {
  const files = () => ['a', 'b', 'c'].map((name) => join(folder, name)) as [string, string, string];

  it.each([[[]], [[1, 2]]])(
    'gets the entries where kubectl puts them, if files %j exist',
    async (present) => {
      const paths = configPaths({ KUBECONFIG: `:${files().join('::')}` });
      for (const index of present) fs.writeFileSync(paths[index]!, '');
      const { file } = await merge(paths, ACCESS);
      if (present.length === 0) fs.rmSync(file);
      kubectl(paths, 'set-credentials', 'by-kubectl');
      expect(read(file)).toContain('by-kubectl');
    },
  );

  it('has no entry and no current context of a later file hidden', async () => {
    const [a, b] = files();
    const theirs = USUAL.replaceAll('work', 'dev');
    fs.writeFileSync(a, '');
    fs.writeFileSync(b, theirs);
    expect(await merge([a, b], ACCESS)).toMatchObject({ file: a, context: 'dev-2', current: false });
    expect([read(b), view(a, b)['current-context']]).toEqual([theirs, 'dev']);
  });

  it('has our entries replaced where they are', async () => {
    const [a, b] = files();
    await merge([b], ACCESS);
    fs.writeFileSync(a, USUAL);
    await merge([a, b], { ...ACCESS, token: 'second' });
    expect([read(a), named(view(a, b).users, 'dev').user.token]).toEqual([USUAL, 'second']);
  });
});
