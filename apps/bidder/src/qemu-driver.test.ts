import { describe, expect, it } from '@jest/globals';
import { chooseAccelerator, whyTooSmall } from './qemu-driver';

describe('chooseAccelerator', () => {
  const choose = async (asked: 'auto' | 'kvm' | 'tcg', fault?: string) => {
    const steps: string[] = [];
    const probe = async () => (steps.push('probe'), fault);
    return [await chooseAccelerator(asked, probe, { warn: () => void steps.push('warn') }), ...steps];
  };

  it('takes KVM where it works, and otherwise warns and emulates', async () => {
    expect(await choose('auto')).toEqual(['kvm', 'probe']);
    expect(await choose('auto', 'it hangs')).toEqual(['tcg', 'probe', 'warn']);
  });

  it('does as it is told, or says why not', async () => {
    expect(await choose('tcg')).toEqual(['tcg']);
    await expect(choose('kvm', 'it hangs')).rejects.toThrow('does not work here: it hangs');
  });
});

describe('shortfallOf', () => {
  it.each([
    [256, 2_048, undefined],
    [255, 2_048, 'mem must be at least 256M'],
    [256, 2_047, 'disk must be at least 2048M, the size of the image'],
  ])('says of %d MiB of memory and %d of disk: %s', (memoryMiB, diskMiB, reason) => {
    expect(whyTooSmall({ memoryMiB, diskMiB }, 2_048)).toBe(reason);
  });
});
