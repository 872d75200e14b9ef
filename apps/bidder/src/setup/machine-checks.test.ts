import { expect, it } from '@jest/globals';
import { parseCommandLine } from '../command-line';
import { loadConfig } from '../load-config';
import { checkMachine, type MachineFacts } from './machine-checks';

const DID = `did:plc:${'a'.repeat(24)}`;
const SOUND: MachineFacts = {
  platform: 'linux',
  arch: 'x64',
  cpus: 4,
  memoryMiB: 8_192,
  hasKvm: true,
  hasSystemd: true,
  missing: { names: [], advice: '' },
  listener: undefined,
};

function problems(flags: string, facts: Partial<MachineFacts>) {
  const args = `--account ${DID} --serve ${DID} ${flags}`.trim().split(' ');
  return checkMachine(loadConfig(parseCommandLine(args), { EBB_BIDDER_PASSWORD: 'x' }), {
    ...SOUND,
    ...facts,
  })
    .filter(({ level }) => level !== 'ok')
    .map(({ level, text }) => `${level}: ${text}`);
}

it('finds no problem with a sound machine, or with emulation that was asked for', () => {
  expect([problems('', {}), problems('--accelerator tcg', { hasKvm: false })]).toEqual([[], []]);
});

it.each<[string, Partial<MachineFacts>, RegExp]>([
  ['', { platform: 'darwin' }, /^fault: .*only on Linux/],
  ['', { arch: 'arm64' }, /^fault: .*needs x86-64/],
  ['--driver sandbox', { arch: 'arm64' }, /^note: .*can take over this machine/],
  ['', { hasKvm: false }, /^note: .*emulated/],
  ['--accelerator kvm', { hasKvm: false }, /^fault: .*no \/dev\/kvm/],
  ['', { missing: { names: ['nftables'], advice: '' } }, /^note: .*installs nftables/],
  ['', { missing: { names: ['nftables'], advice: 'There is no apt-get.' } }, /^fault: There is no apt-get/],
  ['--total-mem 9G', {}, /^note: .*more memory than this machine has/],
  ['--url http://b.example:81', { listener: 'taken' }, /^note: Port 81 is in use/],
  ['--url http://b.example', { listener: 'foreign' }, /^fault: .*not an address of this machine/],
  ['', { hasSystemd: false }, /^note: systemd is not running/],
])('with `%s` on a machine with %j, reports %s', (flags, facts, expected) => {
  expect(problems(flags, facts)).toEqual([expect.stringMatching(expected)]);
});
