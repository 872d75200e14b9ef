import { appendFileSync, mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { load } from 'js-yaml';
import { TestCluster } from '../support/cluster';
import { eventually, patient, ROOT, sh, start } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const { env } = stack;
const example = (name: string) => join(ROOT, 'examples', name);
const watches: ReturnType<typeof start>[] = [];
let cluster: TestCluster;

function watch(...args: string[]) {
  watches.push(start('ebb', args, { env }));
  return watches.at(-1)!;
}

function atTerminal(command: string, input = '', more = {}) {
  return start('script', ['-qec', command, '/dev/null'], {
    env: { ...env, TERM: 'xterm', NO_COLOR: '', ...more },
    input,
  }).done;
}

beforeAll(async () => {
  cluster = await TestCluster.create(stack, 'habits');
});
afterAll(async () => {
  await Promise.all(watches.map(({ stop }) => stop()));
  await stack.tryEbb(['cluster', 'delete', 'habits', '--wait']);
});

describe('the examples', () => {
  it.concurrent('serve a page and run the nightly job, while a watch shows the node', async () => {
    const { output } = watch('nodes', 'habits', '--watch');
    await cluster.kubectl('apply', '-f', example('web.yaml'), '-f', example('nightly.yaml'));
    await cluster.kubectl('create', 'job', 'now', '--from=cronjob/nightly');
    await cluster.kubectl('rollout', 'status', 'deployment/web', `--timeout=${patient(120)}s`);
    await eventually(async () => {
      const [{ ip, ports }] = (await cluster.get('service/web')).status.loadBalancer.ingress;
      expect(await (await fetch(`http://${ip}:${ports[0].port}`)).text()).toContain(
        'Hello from a rented node',
      );
    });
    await cluster.kubectl('wait', 'job/now', '--for=condition=Complete', `--timeout=${patient(120)}s`);
    expect(await cluster.kubectl('logs', 'job/now')).toMatch(/^The report of \d{4}-\d\d-\d\d is done/);
    await eventually(() => expect(output.stdout).toMatch(/^habits-node1 +\S+ +Running/m));
    expect(output.stdout.match(/^NAME/gm)).toHaveLength(1);

    await cluster.kubectl('delete', '-f', example('web.yaml'));
    await stack.ebb('cluster', 'set', 'habits', '--hold', '0', '--sleep-after', '1s');
    await cluster.untilStatus({ reason: 'asleep' });
    expect(await stack.ebb('cluster', 'get', 'habits')).toMatch(/T0(2:5\d|3:00):/);
  });

  it.concurrent("end a CI job with its command's status, and leave no cluster", async () => {
    const { code, stdout, stderr } = await start(example('ci-job.sh'), ['sh', '-c', 'echo testing; exit 3'], {
      env,
    }).done;
    expect({ code, stdout, stderr }).toMatchObject({ code: 3, stdout: 'testing\n' });
    const [name] = /ci-[0-9a-f]{8}/.exec(stderr)!;
    await expect(stack.api.getCluster(name)).rejects.toMatchObject({ code: 'not-found' });
  });
});

describe('ebb', () => {
  it('prints YAML, and more columns', async () => {
    expect(load(await stack.ebb('cluster', 'get', 'habits', '-o', 'yaml')).spec).toEqual(
      (await stack.api.getCluster('habits')).spec,
    );
    expect(await stack.ebb('cluster', 'list', '-o', 'wide')).toContain(cluster.id);
    expect(await stack.ebb('cluster', 'list')).not.toContain(cluster.id);
  });

  it.each([
    [['clustr'], 'cluster'],
    [['cluster', 'list', '--wach'], '--watch'],
    [['token', 'lsit'], 'list'],
    [['nodes', 'habist'], 'habits'],
    [['local', 'logs', 'gatway'], 'gateway'],
  ])('guesses what %j meant', async (args, meant) => {
    expect(await stack.tryEbb(args)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`Did you mean ${meant}?`),
    });
  });

  it("completes a cluster's name in bash", async () => {
    const script =
      'source <(ebb completion bash); COMP_POINT=${#COMP_LINE}; _ebb ebb; echo "${COMPREPLY[@]}"';
    expect(await sh('bash', ['-c', script], { env: { ...env, COMP_LINE: 'ebb cluster get hab' } })).toBe(
      'habits\n',
    );
  });

  it('colours only at a terminal, and not under NO_COLOR', async () => {
    expect((await atTerminal('ebb cluster list')).stdout).toContain('\x1b[1mNAME');
    expect((await atTerminal('ebb cluster list', '', { NO_COLOR: '1' })).stdout).toMatch(/^NAME/);
    expect(await stack.ebb('cluster', 'list')).toMatch(/^NAME/);
  });

  it('follows a log, whose escapes stay text', async () => {
    const file = stack.folder.log('made-up');
    appendFileSync(file, 'old\n\x1b[2Jfirst\n');
    const { output, stop } = watch('local', 'logs', 'made-up', '--tail', '1', '--follow');
    await eventually(() => expect(output.stdout).toBe(' [2Jfirst\n'));
    appendFileSync(file, '\x9bsecond\n');
    await eventually(() => expect(output.stdout).toBe(' [2Jfirst\n second\n'));
    await stop();
    expect(await stack.ebb('local', 'logs', 'made-up', '--tail', '1', '-o', 'yaml')).toContain(
      '"\\u009bsecond"',
    );
    rmSync(file);
  });

  it('finds no fault in a healthy installation, and says how to fix a stale token', async () => {
    const findings = JSON.parse((await stack.tryEbb(['doctor', '-o', 'json'])).stdout);
    for (const check of ['Local stack', 'Gateway', 'Sign-in', 'Renting', 'Bidders'])
      expect(findings).toContainEqual(expect.objectContaining({ check, state: 'ok' }));
    expect(findings).toContainEqual(
      expect.objectContaining({ check: 'etcd', found: expect.stringMatching(/runs etcd 3\.5\.\d+$/) }),
    );
    expect(await stack.tryEbb(['doctor'], { EBB_TOKEN: 'stale' })).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/✗ Sign-in.*\n +Run `ebb login/),
    });
  });

  it('prints an address at which the console is served', async () => {
    const page = await fetch((await stack.ebbJson('console')).url);
    expect(await page.text()).toContain('<title>Ebbtide');
  });

  it('watches the list', async () => {
    const { output } = watch('cluster', 'list', '--watch', '-o', 'wide');
    await eventually(() => expect(output.stdout).toContain(cluster.id), 10_000);
    await stack.ebb('cluster', 'set', 'habits', '--max-nodes', '987');
    await eventually(() => expect(output.stdout).toMatch(/^habits .* 987 /m), 10_000);
  });

  it('asks before a deletion at a terminal, and ends a watch with it', async () => {
    const watching = watch('cluster', 'get', 'habits', '--watch');
    expect(await atTerminal('ebb cluster delete habits', 'n\n')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/Delete cluster habits.*Nothing was changed/s),
    });
    expect((await stack.api.getCluster('habits')).metadata.deletionTimestamp).toBeUndefined();
    await eventually(() => expect(watching.output.stdout).toMatch(/^habits/m));
    expect(await atTerminal('ebb cluster delete habits --yes --wait')).toMatchObject({
      code: 0,
      stdout: expect.not.stringContaining('[y/N]'),
    });
    expect(await watching.done).toMatchObject({ code: 0, stderr: 'Cluster habits is gone.\n' });
  });
});

it("runs the README's quick start as it is written", async () => {
  const commands = /```sh\n(eval [^`]+)```/.exec(readFileSync(join(ROOT, 'README.md'), 'utf8'))![1]!;
  const checkout = join(stack.dir, 'quick-start');
  mkdirSync(checkout);
  symlinkSync(join(ROOT, 'bin'), join(checkout, 'bin'));
  const bare = { EBB_LOCAL_DIR: stack.dir, EBB_CONFIG: env['EBB_CONFIG'], KUBECACHEDIR: env['KUBECACHEDIR'] };
  try {
    const printed = await sh('sh', ['-ec', `cd "$0"\n${commands}`, checkout], { env: bare });
    expect(printed).toMatch(/^hello$[^]*^mine-node1 [^]*^Limits:/m);
  } finally {
    await stack.tryEbb(['cluster', 'delete', 'mine', '--wait']);
  }
});
