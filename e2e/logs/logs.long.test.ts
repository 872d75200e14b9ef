import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { pod, TestCluster } from '../support/cluster';
import { Person, takeVouchesBack } from '../support/people';
import { asRoot, eventually, kill, sh } from '../support/shell';
import { markSilent, Stack } from '../support/stack';
import { container, job, lastNightsJob, lastWords, logsOf, untilKept } from './scenarios';

const stack = await Stack.open();
const SECRET = 'hunter2-in-a-log';
const NUMBERS = (count: number) => Array.from({ length: count }, (_, at) => `${at + 1}\n`).join('');

afterAll(() => takeVouchesBack(stack));

describe('on one node', () => {
  let cluster: TestCluster;
  const textOf = async (...args: string[]) => (await logsOf(cluster, ...args)).stdout;
  const counted = async () => (await textOf('counter')).split('\n').length - 1;
  const expectToCountOn = async () => {
    const before = await counted();
    await eventually(async () => expect(await counted()).toBeGreaterThan(before + 10));
    const text = await textOf('counter');
    expect(text).toBe(NUMBERS(text.split('\n').length - 1));
  };

  beforeAll(async () => {
    cluster = await TestCluster.create(stack, 'logs');
    const privileged = { spec: { hostPID: true }, container: { securityContext: { privileged: true } } };
    const nightly = job('nightly', `echo ${SECRET}`).spec;
    await cluster.apply(
      pod('counter', { script: 'i=0; while sleep 0.2; do echo $((i += 1)); done &', ...privileged }),
      job('binary', String.raw`printf '\033]0;title\007\000\377\n'; head -c 40000 /dev/zero; printf 'a\r\n'`),
      job('steps', 'echo main', { podSpec: { initContainers: [container('echo init', 'prepare')] } }),
      job('long', 'seq 400000'),
      job('no-image', '', {
        podSpec: { containers: [{ name: 'app', image: 'absent', imagePullPolicy: 'Never' }] },
      }),
      pod('crashing', { script: 'echo run; exit 9' }),
      {
        apiVersion: 'batch/v1',
        kind: 'CronJob',
        metadata: { name: 'nightly' },
        spec: {
          schedule: '0 3 * * *',
          suspend: true,
          jobTemplate: { spec: { ...nightly, ttlSecondsAfterFinished: 0 } },
        },
      },
    );
    await cluster.kubectl('create', 'job', 'tonight', '--from=cronjob/nightly');
  });
  afterAll(() => cluster.delete());

  it('writes the bytes unchanged to a file, and no control character to a terminal', async () => {
    await untilKept(cluster, 'job/binary', { complete: true });
    const [file, options] = [join(stack.dir, 'binary.out'), { env: stack.env }];
    await sh('sh', ['-c', 'ebb logs logs job/binary > "$0"', file], options);
    // containerd drops the carriage return of a line that ends with one.
    expect(readFileSync(file, 'latin1')).toBe(`\x1b]0;title\x07\0\xff\n${'\0'.repeat(40_000)}a\n`);
    const shown = await sh('script', ['-qec', 'ebb logs logs job/binary', '/dev/null'], options);
    expect(shown).toContain('\\x1b]0;title\\x07\\x00\ufffd');
    expect(shown.replaceAll('\r\n', '')).not.toMatch(/\p{Cc}/u);
  });

  it('keeps init containers, restarts, the Jobs of a CronJob, and why a container did not start', async () => {
    await untilKept(cluster, 'job/steps', { container: 'prepare' }, { complete: true });
    expect([await textOf('job/steps'), await textOf('job/steps', '-c', 'app')]).toEqual([
      'init\nmain\n',
      'main\n',
    ]);
    await untilKept(cluster, 'cronjob/nightly', { complete: true });
    expect(await textOf('cronjob/nightly')).toBe(`${SECRET}\n`);
    await untilKept(cluster, 'job/no-image', { reason: 'ErrImageNeverPull' });
    await eventually(async () =>
      expect((await stack.ebbJson('logs', 'logs', 'crashing')).slice(0, 2)).toMatchObject(
        [0, 1].map((restart) => ({ restart, exitCode: 9, outputBase64: btoa('run\n') })),
      ),
    );
  });

  it('keeps the last mebibyte of a long output, and of one that never ends and is rotated', async () => {
    await untilKept(cluster, 'job/long', { complete: true, truncated: true });
    const text = await textOf('job/long');
    expect(text.slice(-14)).toBe('399999\n400000\n');
    expect(text === NUMBERS(400_000).slice(-(2 ** 20))).toBe(true);
    const script = `trap 'kill $!; wait; echo; echo stopped; exit 1' TERM
      while sleep 0.2; do yes $(printf %0999d 0) | head -n 1000 | cat; done & wait`;
    await cluster.apply(pod('flood', { script }));
    await eventually(() => cluster.onGuestOf('counter', 'ls /var/log/pods/default_flood_*/app/0.log.2*'));
    await expectToCountOn();
    await cluster.kubectl('delete', 'pod', 'flood');
    await untilKept(cluster, 'flood', { complete: true, bytes: 2 ** 20, exitCode: 1 });
    expect((await textOf('flood')).slice(-20_000)).toContain('stopped\n');
  });

  it('keeps the output of a pod that is deleted by force', async () => {
    await cluster.apply(pod('forced', { script: "trap 'echo last; exit 0' TERM; echo first" }));
    await cluster.untilReady('forced');
    await cluster.kubectl('delete', 'pod', 'forced', '--force', '--grace-period=0');
    await untilKept(cluster, 'forced', { state: 'Unknown', complete: true });
    expect(await textOf('forced')).toBe('first\nlast\n');
  });

  it('loses and repeats no line when the agent or the gateway is killed', async () => {
    const agents = `grep -la 'node.*/agent' /proc/[0-9]*/cmdline | cut -d / -f 3`;
    const script = `for pid in $(${agents}); do case $(readlink /proc/$pid/exe) in */node) echo $pid;; esac; done`;
    const pid = (await cluster.onGuestOf('counter', script)).trim();
    expect(pid).toMatch(/^\d+$/);
    // The agent carries this command, so it gets no answer.
    await cluster.onGuestOf('counter', `kill -KILL ${pid}`).catch(() => undefined);
    await expectToCountOn();
    await kill(stack.folder.daemon('gateway').pid()!);
    await eventually(() => stack.api.listLogs('logs'));
    await expectToCountOn();
  });

  it('names the cause when there is nothing to print', async () => {
    for (const [args, message] of [
      [['job/absent'], 'No logs of job/absent in namespace default'],
      [['job/steps', '-n', 'other'], 'namespaces with -n: default'],
      [['job/steps', '-c', 'absent'], 'containers are: prepare, app'],
      [['service/web'], 'The workload must be'],
      [['-n', '../x'], 'namespace must be'],
    ] as const)
      expect(await logsOf(cluster, ...args)).toEqual({
        code: 1,
        stdout: '',
        stderr: expect.stringContaining(message),
      });
  });

  it('lets a viewer read, and no other account, and puts no output into our own logs', async () => {
    const person = await Person.signedIn(stack, 'reader');
    const address = `logs@${stack.account}`;
    const [log] = await stack.api.listLogs('logs', { workload: 'cronjob/nightly' });
    await expect(person.api.readLog(address, log!.id).next()).rejects.toThrow('You have no cluster');
    await stack.ebb('cluster', 'share', 'logs', person.did, '--role', 'view');
    await eventually(async () =>
      expect(await person.ebb('logs', address, 'cronjob/nightly')).toBe(`${SECRET}\n`),
    );
    for (const service of ['gateway', 'control-plane', 'node-market'])
      expect(readFileSync(stack.folder.log(service), 'utf8')).not.toMatch(
        new RegExp(`${SECRET}|${btoa(SECRET).slice(0, 16)}`),
      );
  });

  it('erases everything when it is switched off, and collects again when it is switched on', async () => {
    await stack.ebb('cluster', 'set', 'logs', '--keep-logs', 'false');
    await eventually(async () => expect(await stack.placesOf(cluster.id)).not.toContain('kept-logs'));
    expect(await logsOf(cluster)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('keeps no logs'),
    });
    await stack.ebb('cluster', 'set', 'logs', '--keep-logs', 'true');
    await expectToCountOn();
    expect((await logsOf(cluster, 'cronjob/nightly')).code).toBe(1);
  });

  it('has what a guest printed shortly before it fell silent, and releases it nevertheless', async () => {
    const [guest] = await cluster.guests();
    const printed = (await cluster.kubectl('logs', 'counter')).split('\n').length - 1;
    await eventually(async () => expect(await counted()).toBeGreaterThanOrEqual(printed));
    await asRoot('env', 'PATH=/usr/sbin:/usr/bin:/sbin:/bin', 'ip', 'link', 'set', `sbx${guest.id}`, 'down');
    await markSilent(cluster, 'logs-node1');
    await stack.ebb('cluster', 'down', 'logs', '--wait');
    expect(await counted()).toBeGreaterThanOrEqual(printed);
    expect((await logsOf(cluster, 'counter')).stderr).toContain('Its last output may be missing.');
  });
});

it('keeps what pods print as a hibernation and `down` stop them', () => lastWords(stack));

it("keeps a failed Job's output and exit code while its cluster sleeps, and erases them with the cluster", () =>
  lastNightsJob(stack));
