import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pollUntil } from '@ebbtide/concurrency';
import { afterAll, afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { commandLines, Daemon } from './daemon';
import { Supervisor } from './supervisor';

const folder = mkdtempSync(join(tmpdir(), 'ebbtide-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

let daemon: Daemon;
let log: string;
beforeEach(() => {
  daemon = new Daemon(join(folder, randomUUID()));
  log = `${daemon.pidFile}.log`;
});
afterEach(() => daemon.stop(0));

const spec = (first = ':') => ({
  program: '/bin/sh',
  args: ['-c', `${first}; exec /bin/sleep 60`],
  env: {},
  log,
});
const until = async (holds: () => boolean) =>
  expect(await pollUntil(holds, { timeoutMs: 20_000 })).toBe(true);

describe('Daemon', () => {
  it('is found and stopped through its pid file alone', async () => {
    const child = daemon.start(spec());
    const exit = once(child, 'exit');
    const successor = new Daemon(daemon.pidFile);
    expect(successor.pid()).toBe(child.pid);
    await successor.stop(20_000);
    expect(await exit).toEqual([null, 'SIGTERM']);
    expect(daemon.hasEnded()).toBe(false);
  });

  it('is killed when it ignores the request to end', async () => {
    const exit = once(daemon.start(spec('trap "" TERM; echo deaf')), 'exit');
    await until(() => readFileSync(log, 'utf8') === 'deaf\n');
    await daemon.stop(20);
    expect(await exit).toEqual([null, 'SIGKILL']);
  });

  it('notices that it ended by itself', async () => {
    daemon.start(spec('exit'));
    await until(() => daemon.hasEnded());
  });

  it('leaves alone another process that has its pid', async () => {
    const { pid } = daemon.start(spec());
    const stale = new Daemon(join(folder, 'stale'));
    writeFileSync(stale.pidFile, `${pid} another-boot/1\n`);
    await stale.stop(0);
    expect(daemon.pid()).toBe(pid);
  });

  it('takes no process for its own from a pid file that is cut short or damaged', () => {
    const { pid } = daemon.start(spec());
    const whole = readFileSync(daemon.pidFile, 'utf8').trim();
    const cut = Array.from(whole, (_, length) => whole.slice(0, length));
    const others = ['0', '-1', `-${pid}`, 'NaN', 'self'].map((other) => whole.replace(/^\d+/, other));
    const damaged = new Daemon(join(folder, 'damaged'));
    const pidFrom = (text: string) => (writeFileSync(damaged.pidFile, text), damaged.pid());
    expect([...cut, ...others].filter((text) => pidFrom(text) !== undefined)).toEqual([]);
    expect(pidFrom(whole)).toBe(pid);
  });
});

describe('Supervisor', () => {
  it.each(['started', 'adopted'])('restarts a process that it %s', async (how) => {
    const earlier = how === 'adopted' ? daemon.start(spec()).pid : undefined;
    const onExit = jest.fn();
    const supervisor = new Supervisor(daemon, spec(), onExit);
    try {
      const first = daemon.pid()!;
      if (earlier) expect(first).toBe(earlier);
      process.kill(first, 'SIGKILL');
      await until(() => ![undefined, first].includes(daemon.pid()));
    } finally {
      await supervisor.stop(0);
    }
    expect([daemon.pid(), onExit.mock.calls.length]).toEqual([undefined, 1]);
  });

  it('leaves nothing running while it cannot write the pid file, and starts once it can', async () => {
    const blocked = new Daemon(join(folder, 'blocked/pid'));
    const token = randomUUID();
    const running = () => [...commandLines().values()].filter((args) => args.includes(token));
    const onExit = jest.fn();
    jest.spyOn(blocked, 'record').mockImplementationOnce(() => writeFileSync('/dev/full', 'pid'));
    const supervisor = new Supervisor(
      blocked,
      { ...spec(), args: ['-c', 'while /bin/sleep 1; do :; done', token] },
      onExit,
    );
    try {
      await until(() => blocked.pid() !== undefined && running().length === 1);
    } finally {
      await supervisor.stop(0);
    }
    expect(onExit.mock.calls).toEqual([[expect.stringContaining('ENOSPC')]]);
  });

  it('keeps trying a program that cannot start, ever more slowly, and logs why', async () => {
    const exits: number[] = [];
    const supervisor = new Supervisor(daemon, { ...spec(), program: join(folder, 'absent') }, () =>
      exits.push(performance.now()),
    );
    await until(() => exits.length >= 4).finally(() => supervisor.stop(0));
    expect(exits[3]! - exits[2]!).toBeGreaterThan(250);
    expect(readFileSync(log, 'utf8')).toContain("Can't start");
  });
});
