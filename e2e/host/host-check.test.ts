import { randomBytes } from 'node:crypto';
import { existsSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { shellQuote } from '@ebbtide/processes';
import { planCgroups } from '@ebbtide/sandbox';
import { afterAll, expect, it } from '@jest/globals';
import { loopMount } from '../support/loop-mount';
import { asRoot, ROOT } from '../support/shell';

const temporary = mkdtempSync(join(tmpdir(), 'ebbtide-host-'));
afterAll(() => asRoot('rm', '-r', temporary));

/**
 * Runs a script under the check, and another beside it, in namespaces whose sysctls, mounts and processes end with
 * them. The second starts once the check has recorded the state, and the first once the second has ended.
 */
async function check(inside: string, beside = ':', mode = '') {
  const work = mkdtempSync(join(temporary, 'each-'));
  const script = `echo >recorded; read _ <ready\n${inside}`;
  const program = `child_process.execFileSync('sh', ['-ec', ${JSON.stringify(script)}], { stdio: 'inherit' })`;
  const outer = `cd ${shellQuote(work)}; mkfifo recorded ready
export PATH=/usr/sbin:/usr/bin:/sbin:/bin TMPDIR=$PWD HOST_CHECK=${mode} HOST_CHECK_WAIT=0
echo 0 >/proc/sys/net/ipv4/ip_forward; echo 60 >/proc/sys/net/ipv4/tcp_fin_timeout
(read _ <recorded; ${beside}; echo >ready) &
"$@" || echo "status $?"`;
  const namespaces = ['--net', '--mount', '--pid', '--fork', '--kill-child', '--mount-proc'];
  const checked = [process.execPath, join(ROOT, 'tools/with-host-check.js'), '--eval', program];
  const printed = await asRoot('unshare', ...namespaces, 'sh', '-ec', outer, 'sh', ...checked);
  const [notes = '', faults = ''] = printed.replaceAll(`${work}/`, '').split('FAILED');
  return { notes, faults };
}

/** Leaves a mount, a loop device, a changed sysctl, and a daemon that has no variables and is in a new cgroup. */
function litter(folder: string, cgroup: string, sysctl: string) {
  return `mkdir -p ${folder}/mount ${cgroup}; mkfifo ${folder}/fifo
truncate -s 8M ${folder}/disk; mkfs.ext4 -q ${folder}/disk; sh ${loopMount(`${folder}/disk`, `${folder}/mount`).map(shellQuote).join(' ')}
echo 1 >/proc/sys/net/ipv4/${sysctl}
env -i setsid -f sh -c 'echo $$ >${cgroup}/cgroup.procs; echo; read _ <>"$0"' $PWD/${folder}/fifo | read _`;
}

async function withCgroup(work: (path: string) => Promise<void>) {
  const all = planCgroups(`ebbtide-test-${randomBytes(6).toString('hex')}`);
  const { path } = all.find(({ controllers }) => controllers.includes('pids')) ?? all[0]!;
  await work(path).finally(() => existsSync(path) && asRoot('rmdir', path));
}

it('fails, and names each thing that the run has left', () =>
  withCgroup(async (cgroup) => {
    const { faults } = await check(litter('ebbtide-own-123456', cgroup, 'ip_forward'));
    expect(faults.trim().split(/\n */).slice(1)).toEqual([
      expect.stringMatching(/^process \d+: sh still runs, in ebbtide-own-123456$/),
      'sysctl net.ipv4.ip_forward: was 0, is 1',
      expect.stringMatching(/^mount ebbtide-own-123456\/mount: was absent, is ext4 \/dev\/loop\d+ rw$/),
      `cgroup ${cgroup}: was absent, is present`,
      expect.stringMatching(/^loop device loop\d+: was .*, is .*ebbtide-own-123456\/disk$/),
      'status 1',
    ]);
  }));

it('passes, and only mentions them, if another program leaves such things meanwhile', () =>
  withCgroup(async (cgroup) => {
    const { notes, faults } = await check(':', litter('ebbtide-other-123456', cgroup, 'tcp_fin_timeout'));
    expect(faults).toBe('');
    expect(notes).toContain('sysctl net.ipv4.tcp_fin_timeout: was 60, is 1\n');
    expect(notes).toContain('mount ebbtide-other-123456/mount: was absent');
    expect(notes).toMatch(/No change to the host was traced to this run.\n$/);
  }));

it('fails on a change by any program when it is strict', async () => {
  const { faults } = await check(':', 'echo 1 >/proc/sys/net/ipv4/tcp_fin_timeout', 'strict');
  expect(faults).toContain('sysctl net.ipv4.tcp_fin_timeout: was 60, is 1\n');
});

it("keeps the run's own failure", async () => {
  expect((await check('exit 3')).notes).toMatch(/traced to this run.\nstatus 1\n$/);
});
