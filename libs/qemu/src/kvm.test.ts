import { commandLines } from '@ebbtide/processes';
import { describe, expect, it } from '@jest/globals';
import { bootFault } from './kvm';

describe("KVM's trial", () => {
  it.each([
    ['printf Cloud-i; sleep 0.1; echo nit v. 25; exec sleep 60', 20, undefined],
    ['trap "" TERM; echo Linux version; exec sleep 60', 1, 'a trial guest did not boot in 1s'],
    ['echo No such device >&2; exit 1', 20, 'a trial guest ended: No such device'],
  ])('judges a guest that does `%s`, and ends it', async (script, limitS, fault) => {
    const mark = `60.${process.pid}`;
    expect(await bootFault(['sh', '-c', script.replace('60', mark)], limitS)).toBe(fault);
    expect([...commandLines().values()].filter((args) => args.includes(mark))).toEqual([]);
  });
});
