import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { ROOT, sh, start } from '../support/shell';
import { Stack } from '../support/stack';

const LIMIT_MS = 900_000;
const stack = await Stack.open();
const work = fs.mkdtempSync(join(tmpdir(), 'ebbtide-packages-'));
const { version } = JSON.parse(fs.readFileSync(join(ROOT, 'package.json'), 'utf8'));
/** Without what `npm test` tells its scripts, such as the checkout's folder. */
const outside = Object.fromEntries(
  Object.keys(process.env)
    .filter((name) => /^(npm_(?!config_(registry|cache)$)|INIT_CWD|EBB_(?!CACHE_DIR))/.test(name))
    .map((name) => [name, undefined]),
);

function inFolder(folder: string, command: string[], env = {}) {
  return sh('env', ['-C', folder, ...command], { env: { ...outside, ...env }, timeoutMs: LIMIT_MS });
}

/** The working tree, committed to a repository of the test's own. */
async function gitUrl() {
  const repository = join(work, 'ebbtide.git');
  const git = [
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.com',
    '-c',
    'commit.gpgSign=false',
    `--git-dir=${repository}`,
    `--work-tree=${ROOT}`,
  ];
  await sh('git', ['init', '--quiet', '--bare', repository]);
  await inFolder(ROOT, [...git, 'add', '--all']);
  await inFolder(ROOT, [...git, 'commit', '--quiet', '--message=All']);
  return `git+file://${repository}`;
}

beforeAll(() => inFolder(ROOT, ['npm', 'run', 'pack', '--', work]), LIMIT_MS);
afterAll(() => fs.rmSync(work, { recursive: true, force: true }));

describe.each([
  ['tarball', async () => join(work, `ebbtide-${version}.tgz`)],
  ['git', gitUrl],
])('installed from %s', (name, source) => {
  const prefix = join(work, name);
  const ebb = join(prefix, 'bin/ebb');
  beforeAll(async () => {
    await inFolder(work, ['npm', 'install', '--global', '--prefix', prefix, await source()]);
  }, LIMIT_MS);

  it('is a client with nothing but Node, and installs nothing', async () => {
    const bare = fs.mkdtempSync(join(work, 'bare-'));
    fs.symlinkSync(process.execPath, join(bare, 'node'));
    const signIn = ['EBB_URL', 'EBB_TOKEN', 'EBB_CA_FILE'].map((key) => `${key}=${stack.env[key]}`);
    const client = (...args: string[]) =>
      inFolder(work, [
        'env',
        '-i',
        `PATH=${bare}`,
        `HOME=${bare}`,
        ...signIn,
        ebb,
        ...args,
        '-o',
        'json',
      ]).then(JSON.parse);
    expect(await client('whoami')).toMatchObject({ account: stack.account });
    expect(
      (await client('plan', '-f', join(prefix, 'lib/node_modules/ebbtide/examples/web.yaml'))).nodes,
    ).toHaveLength(1);
    expect(fs.readdirSync(bare)).toEqual(['node']);
  });

  it(
    'runs the main job, and keeps its data outside the package',
    async () => {
      const data = join(work, `${name}-data`);
      const said = await inFolder(work, [ebb, 'local', 'demo', '--once', '--no-egress'], {
        XDG_DATA_HOME: data,
      });
      expect(said).toMatch(/✓ log line read back.*✓ no node/s);
      expect(fs.existsSync(join(data, 'ebbtide/stack/stack.json'))).toBe(true);
    },
    LIMIT_MS,
  );
});

it('installs the SDK by itself, with types, and runs its example', async () => {
  const project = join(work, 'project');
  fs.cpSync(join(ROOT, 'examples/follow-cluster.mts'), join(project, 'follow.mts'));
  fs.writeFileSync(join(project, 'package.json'), '{}');
  fs.writeFileSync(
    join(project, 'page.mts'),
    `import { FetchClient } from '@ebbtide/sdk/browser';
     // @ts-expect-error A cluster needs a name.
     export const wrong = () => new FetchClient('').createCluster({});
     console.log(FetchClient.name);`,
  );
  await inFolder(project, ['npm', 'install', '--prefer-offline', join(work, `ebbtide-sdk-${version}.tgz`)]);
  const tsc = [
    join(ROOT, 'node_modules/.bin/tsc'),
    '--noEmit',
    '--strict',
    '--module',
    'nodenext',
    '--types',
    'node',
    '--typeRoots',
    join(ROOT, 'node_modules/@types'),
  ];
  await inFolder(project, [...tsc, 'follow.mts', 'page.mts']);
  expect(await sh(process.execPath, [join(project, 'page.mts')])).toBe('FetchClient\n');
  expect(await start(process.execPath, [join(project, 'follow.mts')], { env: stack.env }).done).toMatchObject(
    {
      code: 0,
      stdout: expect.stringMatching(/from-the-sdk is Ready\n.*from-the-sdk is deleted\n$/s),
    },
  );
});
