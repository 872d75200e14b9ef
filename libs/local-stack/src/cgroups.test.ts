import { expect, it } from '@jest/globals';
import { planCgroups, type HostCgroups } from './cgroups';

const ROOT = '/sys/fs/cgroup';
const UNIT = `${ROOT}/system.slice/ebbtide.service`;
const V1 = { isV2: false, membership: '4:memory:/job\n3:cpuset:/\n2:cpu,cpuacct:/\n0::/\n' };
const V2 = { isV2: true, membership: '0::/system.slice/ebbtide.service\n' };

const planOn = (host: Partial<HostCgroups> & typeof V1) =>
  planCgroups('stack', { mayWrite: () => true, holdsOnlyUs: () => false, ...host });

it("uses children of the process's own cgroups with cgroup v1", () => {
  const folders = [`${ROOT}/cpu/stack`, `${ROOT}/memory/job/stack`];
  expect(planOn(V1)).toEqual({ controlPlanes: folders, removed: folders });
});

it('makes a tree at the top of v2, as root', () => {
  expect(planOn(V2)).toEqual({
    controlPlanes: [`${ROOT}/stack/control-planes`],
    removed: [`${ROOT}/stack`],
    tree: { path: `${ROOT}/stack`, isDelegated: false },
  });
});

it("stays within a unit's delegated cgroup", () => {
  const controlPlanes = [`${UNIT}/stack/control-planes`];
  expect(planOn({ ...V2, mayWrite: (folder) => folder === UNIT, holdsOnlyUs: () => true })).toEqual({
    controlPlanes,
    removed: controlPlanes,
    tree: { path: `${UNIT}/stack`, isDelegated: true },
  });
});

it.each([V1, V2])(
  "creates no cgroup without permission, or if it would have to move another program's process",
  (version) => {
    expect(planOn({ ...version, mayWrite: (folder) => folder === UNIT })).toEqual({
      controlPlanes: [],
      removed: [],
    });
  },
);
