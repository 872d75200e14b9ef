import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test } from '@jest/globals';
import { prefixOf } from './cache.js';
import { currentCatalogue } from './catalogue-file.js';
import { minorsOf, releaseOf, thisPlatform, type ProgramName } from './catalogue.js';
import { mirrorPath } from './download.js';
import { defaultMinor, minorsAround } from './minors.js';
import { stackPackages } from './packages.js';
import { ensureKubernetes, ensurePrograms } from './programs.js';
import { SYSTEM_FOLDERS, which } from './shell.js';

const outerEnv = { ...process.env };
let dir: string;
let requests: string[];
let answer: (response: ServerResponse, content: Buffer) => void;
let patch: { minors: Record<string, unknown>; programs: Record<string, unknown> };
const server = createServer(({ url = '' }, response) => {
  requests.push(url);
  const file = join(dir, 'mirror', url);
  if (fs.existsSync(file)) answer(response, fs.readFileSync(file));
  else response.writeHead(404).end();
});

/** A machine with an empty cache, and with no conda, no apt-get and none of the programs on its PATH. */
beforeEach(async () => {
  dir = fs.mkdtempSync(join(tmpdir(), 'ebbtide-provide-'));
  [requests, patch] = [[], { minors: {}, programs: {} }];
  answer = (response, content) => response.end(content);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  fs.mkdirSync(join(dir, 'bin'));
  for (const name of ['tar', 'gzip'])
    fs.symlinkSync(which(name, SYSTEM_FOLDERS) ?? name, join(dir, 'bin', name));
  Object.assign(process.env, {
    PATH: join(dir, 'bin'),
    EBB_PROGRAMS: '',
    EBB_KUBERNETES: '',
    EBB_CACHE_DIR: join(dir, 'cache'),
    EBB_MIRROR: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
  });
  savePatch();
});

afterEach(() => {
  process.env = { ...outerEnv };
  server.close().closeAllConnections();
  fs.rmSync(dir, { recursive: true });
});

function savePatch(content: unknown = patch) {
  process.env['EBB_CATALOGUE'] = join(fs.mkdtempSync(join(dir, 'patch-')), 'catalogue.json');
  fs.writeFileSync(process.env['EBB_CATALOGUE'], JSON.stringify(content));
}

/** Writes a program that prints a version, and leaves a trace of having run. */
function writeProgram(path: string, version: string) {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, `#!/bin/sh\n: > ${dir}/ran\necho v${version}\n`, { mode: 0o755 });
}

/** Puts a release on the mirror and in the catalogue, and returns its file. */
function publish(name: ProgramName, version: string, programs: string[], prints = version) {
  const { url, folder } = releaseOf(name, { version });
  const [file, stage] = [join(dir, 'mirror', mirrorPath(url)), join(dir, `stage-${name}-${version}`)];
  writeProgram(file, prints);
  if (folder) {
    for (const program of programs) writeProgram(join(stage, folder, program), prints);
    execFileSync('tar', ['-czf', file, ...fs.readdirSync(stage)], { cwd: stage });
  }
  const checksum = `sha512:${hash('sha512', fs.readFileSync(file))}`;
  patch.programs[name] = { version, checksums: { [version]: { [thisPlatform()]: checksum } } };
  savePatch();
  return file;
}

const printed = (program: string) => execFileSync(program, { encoding: 'utf8' }).trim();
const helm = async () => printed((await ensurePrograms(['helm'])).helm);

describe("a maker's release", () => {
  test('is fetched once where there is no conda, also if it has several packages', async () => {
    publish('etcd', '3.5.40', ['etcd', 'etcdctl']);
    const paths = await ensurePrograms(['etcd', 'etcdctl']);
    expect(Object.values(paths).map(printed)).toEqual(['v3.5.40', 'v3.5.40']);
    expect(await ensurePrograms(['etcd', 'etcdctl'])).toEqual(paths);
    expect(requests).toEqual([expect.stringMatching(/^\/github.com\/etcd-io\/.*v3.5.40-linux/)]);
  });

  test('may be a bare program, and may come from a folder', async () => {
    publish('runc', '1.9.0', []);
    process.env['EBB_MIRROR'] = join(dir, 'mirror');
    expect(printed((await ensurePrograms(['runc'])).runc)).toBe('v1.9.0');
  });

  test('of a minor that is new to the catalogue needs no change of code', async () => {
    const kubernetes = [
      'kube-apiserver',
      'kube-controller-manager',
      'kube-scheduler',
      'kubelet',
      'kube-proxy',
    ];
    publish('kubernetes', '1.90.2', [...kubernetes, 'kubectl', 'kubeadm']);
    publish('containerd', '2.9.1', ['containerd', 'containerd-shim-runc-v2', 'ctr']);
    patch.minors['1.90'] = { version: '1.90.2', containerd: '2.9.1', endOfLife: '2044-01-28' };
    savePatch();
    writeProgram(join(dir, 'bin/containerd'), '1.7.24');
    const { '1.90': added, ...others } = await ensureKubernetes();
    expect(others).toEqual({});
    expect([added!.kubelet, added!.containerd].map(printed)).toEqual(['v1.90.2', 'v2.9.1']);
    expect(fs.readdirSync(dirname(added!.kubelet))).not.toContain('kubeadm');
  });

  test.each<[string, typeof answer, string]>([
    [
      'has another checksum',
      (response, content) => response.end(Buffer.concat([content, Buffer.from('#')])),
      'its checksum is sha512:',
    ],
    [
      'is cut short',
      (response, content) =>
        response
          .writeHead(200, { 'content-length': content.length })
          .write(content.subarray(0, -1), () => response.destroy()),
      'bytes',
    ],
    ['is not there', (response) => response.writeHead(404).end(), '404'],
    [
      'is too large',
      (response) => response.writeHead(200, { 'content-length': 2 ** 31 }).write('#'),
      'file size',
    ],
  ])('is never run if it %s, and the next try succeeds', async (_, misbehave, reason) => {
    publish('runc', '1.9.0', []);
    const behave = answer;
    answer = misbehave;
    const message = await ensurePrograms(['runc']).then(String, (error: Error) => error.message);
    expect(message).toMatch(/^runc 1.9.0 could not be fetched from http:\/\/127.0.0.1.* set EBB_MIRROR/);
    expect(message).toContain(reason);
    expect(fs.existsSync(join(dir, 'ran'))).toBe(false);
    expect(fs.readdirSync(join(dir, 'cache/maker'))).toEqual([]);
    answer = behave;
    expect(printed((await ensurePrograms(['runc'])).runc)).toBe('v1.9.0');
  });

  test('that is unreachable is named, with where to save it', async () => {
    publish('helm', '4.9.0', ['helm']);
    server.close();
    await expect(helm()).rejects.toThrow(/^helm 4.9.0 .*connect.* as FOLDER\/get.helm.sh\/helm-v4.9.0-linux/);
  });

  test('is not downloaded without a checksum for this platform', async () => {
    savePatch({ programs: { helm: { version: '4.9.0', checksums: { '4.9.0': {} } } } });
    await expect(helm()).rejects.toThrow('The catalogue has no checksum of helm 4.9.0');
    expect(requests).toEqual([]);
  });

  test('is refused if it is another version than the catalogue says', async () => {
    publish('helm', '4.9.0', ['helm'], '4.8.0');
    await expect(helm()).rejects.toThrow(
      'The copy of helm 4.9.0 that was fetched is version 4.8.0, and not 4.9.0.',
    );
  });

  test('is refused if it lacks a program', async () => {
    publish('etcd', '3.5.40', ['etcdctl']);
    await expect(ensurePrograms(['etcd'])).rejects.toThrow('etcd 3.5.40 that was fetched lacks etcd.');
  });
});

describe("this machine's own copy", () => {
  beforeEach(() => void publish('helm', '4.9.0', ['helm']));

  test.each([
    ['4.1.0', 'auto', 'v4.1.0'],
    ['3.18.4', 'auto', 'v4.9.0'],
    ['5.0.0', 'auto', 'v4.9.0'],
    ['4.1.0', 'releases', 'v4.9.0'],
  ])('with %s on PATH and EBB_PROGRAMS=%s, set-up uses %s', async (version, choice, used) => {
    writeProgram(join(dir, 'bin/helm'), version);
    process.env['EBB_PROGRAMS'] = choice;
    expect(await helm()).toBe(used);
  });

  test.each([
    ['4.1.0', 'v4.1.0'],
    ['3.18.4', 'v4.9.0'],
  ])('with %s in a cache that did not record its version, set-up uses %s', async (version, used) => {
    const prefix = prefixOf(stackPackages(defaultMinor()).find(({ programs }) => programs[0] === 'helm')!);
    writeProgram(join(prefix, 'bin/helm'), version);
    fs.writeFileSync(join(prefix, '.complete'), '');
    expect(await helm()).toBe(used);
  });

  test.each([
    ['delivers a version that is too old', '3.18.4', 0, 'v4.9.0'],
    ['fails', '4.1.0', 1, 'v4.9.0'],
    ['works', '4.1.0', 0, 'v4.1.0'],
  ])('with a conda that %s (%s, status %d), set-up uses %s', async (_, version, status, used) => {
    writeProgram(join(dir, 'package/bin/helm'), version);
    const script = `#!/bin/sh\n/bin/mkdir -p "$5" && /bin/cp -r ${dir}/package/bin "$5"\nexit ${status}\n`;
    fs.writeFileSync(join(dir, 'bin/micromamba'), script, { mode: 0o755 });
    expect(await helm()).toBe(used);
  });
});

describe('the Kubernetes minors', () => {
  test("are by default the catalogue's newest, the one on PATH, or all that conda-forge has", () => {
    expect(minorsAround([defaultMinor()])).toEqual(minorsOf().slice(-1));
    writeProgram(join(dir, 'bin/kube-apiserver'), '1.35.1');
    expect(minorsAround([defaultMinor()])).toEqual(['1.35']);
    writeProgram(join(dir, 'bin/conda'), '25.0.0');
    expect(minorsAround([defaultMinor()])).toEqual(['1.32', '1.33', '1.34']);
  });

  test('include each one that a cluster must pass through', () => {
    expect(minorsAround(['v1.37', '1.34'])).toEqual(['1.34', '1.35', '1.36', '1.37']);
  });
});

describe('bad input is named', () => {
  const minor = { version: '1.90.0', containerd: '2.3.4', endOfLife: '2044-01-28' };

  test.each<[unknown, string]>([
    [[], 'It must be an object'],
    [{ format: 2 }, 'format must be 1.'],
    [{ minor: {} }, 'minor is not a part'],
    [{ programs: { hlem: {} } }, 'programs.hlem is not a program'],
    [{ programs: { helm: null } }, 'programs.helm must be an object'],
    [{ programs: { helm: { version: '4.9.0' } } }, 'programs.helm.checksums must have 4.9.0.'],
    [{ programs: { helm: { folder: '../bin' } } }, 'programs.helm.folder must be'],
    [{ programs: { helm: { url: 'get.helm.sh/helm.tgz' } } }, 'programs.helm.url must be'],
    [
      { programs: { helm: { checksums: { '4.9.0': { any: 'md5:00' } } } } },
      'programs.helm.checksums.4.9.0 must be',
    ],
    [{ minors: { '1.90': minor } }, 'programs.kubernetes.checksums must have 1.90.0.'],
    [{ minors: { '1.91': minor } }, 'minors.1.91.version must start with 1.91.'],
    [{ minors: { '1.90': { ...minor, endOfLife: 'soon' } } }, 'minors.1.90.endOfLife must be a date'],
  ])('in the catalogue %j', (content, fault) => {
    savePatch(content);
    expect(currentCatalogue).toThrow(fault);
  });

  test.each([
    ['EBB_KUBERNETES', '1.99', 'The catalogue has no Kubernetes "1.99".'],
    ['EBB_PROGRAMS', 'maker', 'EBB_PROGRAMS must be auto or releases.'],
    ['EBB_MIRROR', 'mirror', 'EBB_MIRROR must be'],
    ['EBB_MIRROR', 'http://user:secret@127.0.0.1', 'EBB_MIRROR must be'],
    ['EBB_CATALOGUE', '/nonexistent.json', "EBB_CATALOGUE (/nonexistent.json) can't be used."],
  ])('in %s=%s', async (name, value, message) => {
    process.env[name] = value;
    await expect(helm()).rejects.toThrow(message);
    expect(requests).toEqual([]);
  });
});
