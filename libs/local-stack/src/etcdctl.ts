import { run } from '@ebbtide/host';
import { ensurePackages, STACK } from '@ebbtide/toolchain';

/** The one that comes with the stack's etcd. */
export async function etcdctl(args: string[], signal?: AbortSignal): Promise<string> {
  const packages = STACK.filter(({ programs }) => programs[0] === 'etcd').map((etcd) => ({
    ...etcd,
    programs: ['etcdctl'],
    version: { args: ['version'], fits: /version: 3\.[45]\./ },
  }));
  const { etcdctl: program = '' } = await ensurePackages(packages);
  // It refuses a flag that one of its variables sets too.
  return run('env', ['-i', program, ...args], { signal });
}
