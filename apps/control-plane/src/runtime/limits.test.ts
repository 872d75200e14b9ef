import { expect, it } from '@jest/globals';
import { dataLimitOf, limitingEnv, defaultCores, defaultMemory } from './limits';

const GIB = 2 ** 30;

it('gives more memory to a cluster that may store more', () => {
  expect([GIB / 16, GIB / 4, GIB].map(defaultMemory)).toEqual([3 * GIB, 3 * GIB, 12 * GIB]);
});

it('leaves at least half of the host to the others', () => {
  expect([1, 2, 64].map(defaultCores)).toEqual([0.5, 1, 4]);
});

it("limits a program's threads only where no cgroup limits its CPU", () => {
  const envWith = (cpu: boolean) =>
    limitingEnv('kube-apiserver', { memoryBytes: 2 * GIB, cores: 1.5, byCgroup: { memory: true, cpu } });
  expect(envWith(true)).toEqual({ GOMEMLIMIT: String(GIB) });
  expect(envWith(false)).toEqual({ GOMEMLIMIT: String(GIB), GOMAXPROCS: '2' });
});

it('limits what each program maps only where no cgroup limits its memory', () => {
  const limits = (memory: boolean) => ({ memoryBytes: GIB, cores: 1, byCgroup: { memory, cpu: true } });
  expect(dataLimitOf('kube-apiserver', limits(true))).toBeUndefined();
  expect(dataLimitOf('kube-apiserver', limits(false))).toBe(GIB);
  expect(dataLimitOf('etcd-proxy', limits(false))).toBe(2 * GIB);
});
