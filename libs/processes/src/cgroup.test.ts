import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from '@jest/globals';
import { Cgroup } from './cgroup';

const root = mkdtempSync(join(tmpdir(), 'ebbtide-cgroup-'));
afterAll(() => rmSync(root, { recursive: true }));

/** A plain folder with these files, since no host has both versions. */
function cgroupWith(...names: string[]) {
  const folder = mkdtempSync(join(root, 'each-'));
  for (const name of names) writeFileSync(join(folder, name), '');
  const read = () =>
    Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')]));
  return { cgroup: new Cgroup([folder]), read };
}

it.each([
  { 'memory.max': '4096', 'memory.swap.max': '0', 'cpu.max': '30000 20000', 'cpu.weight': '' },
  {
    'memory.limit_in_bytes': '4096',
    'memory.memsw.limit_in_bytes': '4096',
    'cpu.cfs_period_us': '20000',
    'cpu.cfs_quota_us': '30000',
    'cpu.shares': '3072',
  },
])("writes the limits in its version's files", (expected) => {
  const { cgroup, read } = cgroupWith(...Object.keys(expected));
  cgroup.weighAs(3);
  expect([cgroup.limitMemory(4_096), cgroup.limitCpu(1.5)]).toEqual([true, true]);
  expect(read()).toEqual(expected);
});

it('says which limits it has no controller for', () => {
  const { cgroup } = cgroupWith('memory.max');
  expect([cgroup.limitMemory(4_096), cgroup.limitCpu(1)]).toEqual([true, false]);
  expect(new Cgroup([]).limitMemory(4_096)).toBe(false);
});

it.each(['', '.', '..', '../other'])('has no child named %j, whose removal would kill others', (name) => {
  expect(() => new Cgroup([root]).child(name)).toThrow("can't be named");
});
