import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { writeAtomically } from '@ebbtide/files';
import { describe, expect, it } from '@jest/globals';
import { readGuestTraits, SANDBOX_TRAITS } from './guest-traits';
import { GUEST } from './layout';
import { NodeSetup } from './node-setup';

const VM = {
  'proc/self/status': 'CapPrm:\t000001ffffffffff\nCapEff:\t000001ffffffffff\n',
  'proc/sys/net/core/netdev_max_backlog': '1000',
  'sys/module/nf_conntrack/parameters/hashsize': '65536',
  'sys/kernel/security/apparmor/profiles': '',
  'sbin/apparmor_parser': '',
  'run/systemd/system/x.service': '',
};
const ALL = { systemd: true, ownsKernel: true, lowersOomScores: true, appArmor: 'usable' } as const;

function traitsOf(changes: Partial<Record<keyof typeof VM, string | null>>) {
  const root = mkdtempDisposableSync(join(tmpdir(), 'ebbtide-guest-'));
  try {
    for (const [path, content] of Object.entries({ ...VM, ...changes }))
      if (content !== null) writeAtomically(join(root.path, path), content);
    return readGuestTraits(root.path);
  } finally {
    root.remove();
  }
}

describe("a guest's traits", () => {
  it.each([
    ['a VM', {}, {}],
    ['a VM with another init', { 'run/systemd/system/x.service': null }, { systemd: false }],
    ["a VM without AppArmor's tools", { 'sbin/apparmor_parser': null }, { appArmor: 'no parser' }],
    [
      'a kernel without AppArmor',
      { 'sys/kernel/security/apparmor/profiles': null },
      { appArmor: 'not in the kernel' },
    ],
    [
      'a root without CAP_SYS_RESOURCE',
      { 'proc/self/status': 'CapEff:\t000001fffeffffff\n' },
      { lowersOomScores: false },
    ],
    [
      'a privileged container',
      { 'proc/sys/net/core/netdev_max_backlog': null },
      { ownsKernel: false, lowersOomScores: false },
    ],
  ])('are read from %s', (_, changes, expected) => {
    expect(traitsOf(changes)).toEqual({ ...ALL, ...expected });
  });

  it.each([
    ['a VM', ALL, { driver: 'systemd', systemdCgroup: 'true', restrictsOom: 'false', sizesConntrack: true }],
    [
      'a sandbox',
      SANDBOX_TRAITS,
      { driver: 'cgroupfs', systemdCgroup: 'false', restrictsOom: 'true', sizesConntrack: false },
    ],
  ])('decide the settings of %s', (_, traits, expected) => {
    const setup = new NodeSetup('/bundle', traits);
    const identity: any = { node: { shape: { cpu: 1, memory: '1Gi' } }, apiServer: {}, kubelet: {} };
    const kubelet = setup.kubeletFiles(identity, { cpu: 1_000, memory: 2 ** 30 });
    const containerd = Object.values(setup.containerdFiles()).join();
    expect({
      driver: JSON.parse(kubelet[`${GUEST.state}/kubelet.json`]!).cgroupDriver,
      systemdCgroup: /SystemdCgroup = (\w+)/.exec(containerd)?.[1],
      restrictsOom: /restrict_oom_score_adj = (\w+)/.exec(containerd)?.[1],
      sizesConntrack: !setup.kubeProxy(identity.node).args.includes('--conntrack-max-per-core=0'),
    }).toEqual(expected);
    expect(containerd).not.toContain('disable_');
    expect([
      JSON.parse(kubelet[`${GUEST.state}/kubelet.json`]!).oomScoreAdj,
      setup.kubeProxy(identity.node).args.find((flag) => flag.startsWith('--oom-score-adj')),
    ]).toEqual(traits === ALL ? [undefined, undefined] : [0, '--oom-score-adj=0']);
  });
});
