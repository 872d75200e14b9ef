import { describe, expect, it } from '@jest/globals';
import { qemuArguments } from './machine';

const commandOf = (version: number) =>
  qemuArguments(
    { id: '000001ffffff', cpus: 3, memoryMiB: 1_536 },
    { accelerator: 'tcg', version },
    { disk: '/a,readonly=on/disk', seed: '/seed', jail: '/a,b' },
  ).join(' ');

describe("QEMU's arguments", () => {
  it('keep a comma in a path from starting an option', () => {
    expect(commandOf(7)).toContain('file=/a,,readonly=on/disk,format=qcow2');
  });

  it.each([
    [8, '-runas 1879048193:1879048193 -chroot /a,b'],
    [9, '-runas 1879048193:1879048193 -run-with chroot=/a,,b'],
    [10, '-run-with user=1879048193:1879048193,chroot=/a,,b'],
  ])('drop its privileges as version %d spells that', (version, flags) => {
    expect(commandOf(version)).toContain(flags);
  });
});
