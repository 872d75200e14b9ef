import { readdirSync } from 'node:fs';
import { listFolder, readIfPresent } from '@ebbtide/files';
import { listGuests, listProcesses, type StackFolder } from '@ebbtide/local-stack';
import { processesOf } from '../support/control-plane';
import { serverPidsOf } from '../support/volumes';

export interface Victim {
  target: string;
  pids: number[];
}

/** Each is matched against a command line. */
const GUEST_PROGRAMS: Record<string, RegExp> = {
  agent: /\/agent\.mjs\0$/,
  kubelet: /\/kubelet\0--/,
  containerd: /\/containerd\0--/,
  'kube-proxy': /\/kube-proxy\0--/,
  coredns: /\/coredns\0-/,
  wireguard: /\/wireguard(-go)?\0/,
  postgres: /^postgres\0-c/,
};
const VOLUME_PROGRAMS: Record<string, RegExp> = { server: /^\/volume-server\0/, 'qemu-nbd': /^qemu-nbd\0/ };
const CONTROL_PLANE_PROGRAMS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'etcd-proxy'];

/** Finds the processes of one stack that run now. */
export class Victims {
  constructor(private readonly folder: StackFolder) {}

  services(): Victim[] {
    return listProcesses(this.folder).map(({ name, pid }) => ({ target: name, pids: [pid] }));
  }

  controlPlanes(): Victim[] {
    return this.clusterIds().flatMap((id) =>
      processesOf({ id }).map(({ program, pid }) => ({ target: `tenant's ${program} ${id}`, pids: [pid] })),
    );
  }

  volumePrograms(): Victim[] {
    return this.clusterIds().flatMap((id) =>
      named(VOLUME_PROGRAMS, familyOf(serverPidsOf({ id })), (name) => `volume's ${name} ${id}`),
    );
  }

  guests(): Victim[] {
    return listGuests(this.folder).map(({ role, pid }) => ({
      target: `guest ${role}`,
      pids: familyOf([pid]),
    }));
  }

  guestPrograms(): Victim[] {
    return this.guests().flatMap(({ target, pids }) =>
      named(GUEST_PROGRAMS, pids, (name) => target.replace('guest', `guest's ${name}`)),
    );
  }

  /** The programs that are not found. One that the product has renamed would otherwise be spared unnoticed. */
  missing() {
    const found = [...this.controlPlanes(), ...this.volumePrograms(), ...this.guestPrograms()];
    return [
      ...CONTROL_PLANE_PROGRAMS.map((name) => `tenant's ${name}`),
      ...Object.keys(VOLUME_PROGRAMS).map((name) => `volume's ${name}`),
      ...Object.keys(GUEST_PROGRAMS).map((name) => `guest's ${name}`),
    ].filter((name) => !found.some(({ target }) => target.startsWith(`${name} `)));
  }

  private clusterIds() {
    return listFolder(this.folder.data('gateway/control-planes'));
  }
}

function named(patterns: Record<string, RegExp>, pids: number[], targetOf: (name: string) => string) {
  return pids.flatMap((pid) => {
    const command = readIfPresent(`/proc/${pid}/cmdline`) ?? '';
    const name = Object.keys(patterns).find((each) => patterns[each]!.test(command));
    return name ? [{ target: targetOf(name), pids: [pid] }] : [];
  });
}

/** The fields of a process's `stat` from its state on. There are none once it is gone. */
function statOf(pid: number) {
  return /.*\) (.*)/s.exec(readIfPresent(`/proc/${pid}/stat`) ?? '')?.[1]!.split(' ') ?? [];
}

/** Returns a way to list those of the processes that still exist, without any that has taken over a pid. */
export function remember(pids: number[]) {
  const startOf = (pid: number) => statOf(pid)[19];
  const starts = pids.map(startOf);
  return () => pids.filter((pid, index) => starts[index] && startOf(pid) === starts[index]);
}

/** Processes and all that descend from them. */
export function familyOf(roots: number[]) {
  if (roots.length === 0) return [];
  const all = readdirSync('/proc').map(Number).filter(Boolean);
  const children = Map.groupBy(all, (pid) => Number(statOf(pid)[1]));
  const family = new Set(roots);
  for (const member of family) for (const child of children.get(member) ?? []) family.add(child);
  return [...family];
}
