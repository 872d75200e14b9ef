import { expect, it } from '@jest/globals';
import { blame } from './blame.js';

const run = {
  folders: new Set(['ebbtide-e2e-Ab12cd']),
  cgroups: new Set(['sandbox-0123456789ab']),
  otherPrograms: new Set(['sshd', 'dockerd']),
};
const ABSENT = undefined;

it.each<[string, any, string, string | undefined, string | undefined]>([
  ['run', 'sysctl', 'kernel.panic', '0', '10'],
  ['run', 'sysctl', 'kernel.keys.root_maxbytes', '1', '25000000'],
  ['unknown', 'sysctl', 'net.ipv4.ip_forward', '0', '1'],
  ['unknown', 'sysctl', 'vm.dirty_writeback_centisecs', '500', '1500'],
  ['expected', 'sysctl', 'net.netfilter.nf_conntrack_max', ABSENT, '262144'],
  ['expected', 'module', 'xt_statistic', ABSENT, 'loaded'],
  ['expected', 'module', 'wireguard', ABSENT, 'loaded'],
  ['unknown', 'module', 'softdog', ABSENT, 'loaded'],
  ['unknown', 'module', 'veth', 'loaded', ABSENT],
  ['run', 'mount', '/', 'ext4 /dev/vda rw', 'ext4 /dev/vda ro'],
  ['run', 'mount', '/proc/sys', ABSENT, 'proc proc[/sys] ro'],
  ['unknown', 'mount', '/proc/sys/fs/binfmt_misc', ABSENT, 'binfmt_misc binfmt_misc rw'],
  ['unknown', 'mount', '/run/user/0', ABSENT, 'tmpfs tmpfs rw'],
  ['run', 'cgroup', '/sys/fs/cgroup/memory/sandbox-0123456789ab-flushers', ABSENT, 'present'],
  ['run', 'cgroup', '/sys/fs/cgroup/sandbox-0123456789ab/kubepods', ABSENT, 'present'],
  ['unknown', 'cgroup', '/sys/fs/cgroup/sandbox-ffffffffffff/kubepods', ABSENT, 'present'],
  ['run', 'loop device', 'loop3', ABSENT, '/ebbtide-e2e-Ab12cd/data/disk (deleted)'],
  ['run', 'loop device', 'loop3', ABSENT, '/0123456789ab/private/disk (deleted)'],
  ['unknown', 'loop device', 'loop3', ABSENT, '/tmp/ebbtide-e2e-Other1/data/disk (deleted)'],
])('says %s of the %s %s', (expected, kind, name, before, after) => {
  expect(blame({ kind, name, before, after }, run)).toBe(expected);
});

it("does not blame the run for a kubelet's settings while another kubelet runs, as under kind", () => {
  const besideKind = { ...run, otherPrograms: new Set(['kubelet']) };
  expect(blame({ kind: 'sysctl', name: 'kernel.panic', before: '0', after: '10' }, besideKind)).toBe(
    'unknown',
  );
});
