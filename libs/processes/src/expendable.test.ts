import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { expendable, type Command, type Confinement } from './expendable';
import { run } from './run';

function runExpendably(command: Command, confinement?: Confinement) {
  const [program, ...args] = expendable(command, confinement);
  return run(program, args);
}

it('makes the program the first to be killed, and leaves its arguments as they are', async () => {
  const script = 'cat /proc/self/oom_score_adj; printf "<%s>" "$@"';
  expect(await runExpendably(['sh', '-c', script, 'sh', '--', '$HOME a', ''])).toBe('1000\n<--><$HOME a><>');
});

it("enters its own pid in the cgroup's folder, and does not start if it can't", async () => {
  const folder = mkdtempSync(join(tmpdir(), 'ebbtide cgroup '));
  const pid = await runExpendably(['sh', '-c', 'echo $$'], { cgroup: [folder] });
  expect(readFileSync(join(folder, 'cgroup.procs'), 'utf8')).toBe(pid);
  rmSync(folder, { recursive: true });
  await expect(runExpendably(['true'], { cgroup: [folder] })).rejects.toThrow('cgroup.procs');
});

it('refuses memory past the limit where there is no cgroup', async () => {
  const allocate = (size: string) =>
    runExpendably(['env', 'LC_ALL=C', 'dd', 'if=/dev/zero', 'of=/dev/null', `bs=${size}`, 'count=1'], {
      dataLimitBytes: 2 ** 26,
    });
  await allocate('1M');
  await expect(allocate('100M')).rejects.toThrow('memory exhausted');
});
