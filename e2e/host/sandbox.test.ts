import { inNetworkOf } from '@ebbtide/testbed';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { runScenario } from '../support/scenario';
import { signal } from '../support/shell';

let seen: any;
beforeAll(async () => {
  seen = await runScenario('e2e/host/sandbox-scenario.ts');
});

describe('a sandbox guest', () => {
  it("can write only the kubelet's sysctls and those of its network, and has files of its own for the former", () => {
    const own = [
      'kernel/keys/root_maxbytes',
      'kernel/keys/root_maxkeys',
      'kernel/panic',
      'kernel/panic_on_oops',
      'vm/overcommit_memory',
      'vm/panic_on_oom',
    ];
    expect(seen.writableSysctls).toEqual(own.map((name) => `/proc/sys/${name} ext2/ext3`));
  });

  it("can't write /sys or /proc/sysrq-trigger", () => {
    expect(seen.writableInSys).toEqual([]);
  });

  it("has no file for the host's disks, memory, log or watchdog", () => {
    const harmless = ['full', 'net/tun', 'null', 'pts/ptmx', 'random', 'tty', 'urandom', 'zero'];
    expect(harmless.map((name) => `/dev/${name}`)).toEqual(expect.arrayContaining(seen.devices));
    expect(seen.devices).toContain('/dev/null');
  });

  it('lacks the capabilities that act only on the whole machine', () => {
    expect(seen.capabilities).toContain('sys_admin');
    const withheld = /^(sys_(module|boot|time|rawio)|syslog|mac_admin|wake_alarm)$/;
    expect(seen.capabilities.filter((name: string) => withheld.test(name))).toEqual([]);
  });
});

it("does not remove a hierarchy's root cgroup", () => {
  expect(seen.removal).toContain('it is the root of a hierarchy');
});

describe("the tests' own tools", () => {
  it.each([[[]], [[0]], [[1]], [[-1]], [[NaN]], [[undefined]]])('signal none of %j', async (pids: any) => {
    // Signal 0 would do nothing even if it were sent.
    await expect(signal('0', pids)).rejects.toThrow('is not sent');
  });

  it("run no script that is meant for a guest in the host's network", async () => {
    await expect(inNetworkOf(process.pid, ':')).rejects.toThrow("is in the host's network");
  });
});
