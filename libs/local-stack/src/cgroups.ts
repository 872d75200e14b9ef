import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { readIfPresent, readState, writeState } from '@ebbtide/files';
import { Cgroup, processesInCgroup } from '@ebbtide/processes';
import type { StackFolder } from './folder';

const ROOT = '/sys/fs/cgroup';
const CONTROLLERS = ['cpu', 'memory'];

/** The cgroups in which a stack's gateway makes one for each control plane. */
export interface CgroupPlan {
  /** The folders that it is given. */
  controlPlanes: string[];
  /** What `down` removes. */
  removed: string[];
  /**
   * Under v2, a user moves processes only within a tree that is theirs, so the services run in this one too. If its
   * parent is delegated, that is the cgroup of our systemd unit, and systemd removes the tree when the unit stops.
   */
  tree?: { path: string; isDelegated: boolean };
}

export interface HostCgroups {
  isV2: boolean;
  /** The text of /proc/self/cgroup. */
  membership: string;
  mayWrite(folder: string): boolean;
  /** Whether it has no process but the stack's. */
  holdsOnlyUs(folder: string): boolean;
}

export function planCgroups(name: string, host: HostCgroups): CgroupPlan {
  const lines = host.membership.split('\n').map((line) => /^\d+:([^:]*):(.*)$/.exec(line) ?? []);
  const own = (controller: string): string[] =>
    lines.flatMap(([, list, path = '']) =>
      list?.split(',').includes(controller) ? join(ROOT, controller, path) : [],
    );
  if (!host.isV2) {
    const parents = CONTROLLERS.flatMap(own).filter((folder) => host.mayWrite(folder));
    const folders = parents.map((parent) => join(parent, name));
    return { controlPlanes: folders, removed: folders };
  }
  const delegated = own('').find((folder) => host.mayWrite(folder) && host.holdsOnlyUs(folder));
  if (!delegated && !host.mayWrite(ROOT)) return { controlPlanes: [], removed: [] };
  const path = join(delegated ?? ROOT, name);
  const controlPlanes = [join(path, 'control-planes')];
  return {
    controlPlanes,
    removed: delegated ? controlPlanes : [path],
    tree: { path, isDelegated: !!delegated },
  };
}

/** Makes those that this process may, for the stack's owner. They are for what its supervisor starts later. */
export function createCgroups(folder: StackFolder): void {
  const supervisor = folder.supervisor('user').pid();
  if (supervisor === undefined) return;
  const plan = planCgroups(`ebbtide-${folder.bridge}`, {
    isV2: fs.existsSync(join(ROOT, 'cgroup.controllers')),
    membership: readIfPresent('/proc/self/cgroup') ?? '',
    mayWrite,
    holdsOnlyUs: (path) => processesInCgroup(path).every((pid) => pid === process.pid || pid === supervisor),
  });
  const { uid, gid } = fs.statSync(folder.record);
  const giveToOwner = (path: string): void => fs.chownSync(path, uid, gid);
  writeState(planFile(folder), plan);
  giveToOwner(planFile(folder));
  new Cgroup(plan.controlPlanes).create();
  for (const path of plan.controlPlanes)
    [path, join(path, 'cpu.shares')].filter(fs.existsSync).forEach(giveToOwner);
  if (!plan.tree) return;

  const { path, isDelegated } = plan.tree;
  fs.mkdirSync(join(path, 'services'), { recursive: true });
  giveToOwner(join(path, 'cgroup.procs'));
  // A cgroup that hands controllers down may have no process of its own.
  for (const pid of isDelegated ? [supervisor, process.pid] : [supervisor])
    fs.writeFileSync(join(path, 'services/cgroup.procs'), String(pid));
  for (const parent of [...(isDelegated ? [dirname(path)] : []), path, ...plan.controlPlanes])
    handControllersDown(parent);
}

export function cgroupsForControlPlanes(folder: StackFolder): string[] {
  return readState<CgroupPlan>(planFile(folder))?.controlPlanes ?? [];
}

export function hasCgroupsOfRoot(folder: StackFolder): boolean {
  return removedOf(folder).some((path) => fs.existsSync(path) && !mayWrite(dirname(path)));
}

export function removeCgroups(folder: StackFolder): Promise<void> {
  return new Cgroup(removedOf(folder)).remove();
}

function handControllersDown(path: string): void {
  const available = fs.readFileSync(join(path, 'cgroup.controllers'), 'utf8').split(/\s/);
  for (const controller of CONTROLLERS.filter((each) => available.includes(each)))
    fs.writeFileSync(join(path, 'cgroup.subtree_control'), `+${controller}`);
}

function removedOf(folder: StackFolder): string[] {
  return readState<CgroupPlan>(planFile(folder))?.removed ?? [];
}

function planFile(folder: StackFolder): string {
  return folder.run('cgroups.json');
}

function mayWrite(folder: string): boolean {
  try {
    fs.accessSync(join(folder, 'cgroup.procs'), fs.constants.W_OK);
    fs.accessSync(folder, fs.constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
