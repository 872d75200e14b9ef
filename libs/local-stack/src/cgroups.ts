import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { readIfPresent, readState, writeState } from '@ebbtide/files';
import { Cgroup, processesInCgroup } from '@ebbtide/processes';
import type { StackFolder } from './folder';

const ROOT = '/sys/fs/cgroup';
const CONTROLLERS = ['cpu', 'memory'];

/** The parent cgroups under which the control-plane service creates a cgroup for each control plane. */
export interface CgroupPlan {
  /** The cgroup folders that are passed to the control-plane service. */
  controlPlanes: string[];
  /** The cgroup folders that `down` removes. */
  removed: string[];
  /**
   * With cgroup v2, a user can move processes only within a subtree that they own, so the services run in this
   * subtree too. If it is delegated, its parent is our systemd unit's cgroup, and systemd removes it when the unit
   * stops.
   */
  tree?: { path: string; isDelegated: boolean };
}

export interface HostCgroups {
  isV2: boolean;
  /** The text of /proc/self/cgroup. */
  membership: string;
  mayWrite(folder: string): boolean;
  /** Whether the cgroup has only this stack's processes. */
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

/** Creates the cgroups that this process is permitted to, and makes the stack's owner their owner. */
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
  // A cgroup that enables controllers for its children must have no processes of its own.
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
