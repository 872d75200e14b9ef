import { join } from 'node:path';
import { writeAtomically } from '@ebbtide/files';
import { issue } from '@ebbtide/pki';
import { run } from '@ebbtide/processes';
import { ensurePrograms } from '@ebbtide/toolchain';
import { StackNetwork } from './network';
import type { StackRecord } from './record';

/** The flags with which `etcdctl` calls a stack's etcd as root. Their files are written to the folder. */
export async function etcdRootFlags({ block, etcdCa }: StackRecord, folder: string): Promise<string[]> {
  const root = await issue(etcdCa, { commonName: 'root', usage: 'client' });
  const tls = Object.entries({ cacert: etcdCa.cert, ...root }).map(([flag, pem]) => {
    writeAtomically(join(folder, flag), pem);
    return `--${flag}=${join(folder, flag)}`;
  });
  return [`--endpoints=https://${new StackNetwork(block).address('etcd')}`, ...tls];
}

/** Runs the `etcdctl` that matches the stack's etcd. */
export async function etcdctl(args: string[], signal?: AbortSignal): Promise<string> {
  const { etcdctl: program } = await ensurePrograms(['etcdctl']);
  // The environment is cleared, because etcdctl refuses a flag that an `ETCDCTL_*` variable also sets.
  return run('env', ['-i', program, ...args], { signal });
}
