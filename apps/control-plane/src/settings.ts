import { availableParallelism } from 'node:os';
import { CLUSTER_SETTINGS } from '@ebbtide/clusters';
import { settingsOf } from '@ebbtide/service';

export class ControlPlaneSettings extends settingsOf(
  ...CLUSTER_SETTINGS,
  'archiveTls',
  'archiveUrl',
  'backupDir',
  'backupEveryMs',
  'backupKeep',
  'bootstrap',
  'bubblewrap',
  'controlPlaneCgroups',
  'controlPlaneCores',
  'controlPlaneMemory',
  'controlPlanePorts',
  'diskReserve',
  'gcPercent',
  'imageQuota',
  'kubeApiserver',
  'kubeControllerManager',
  'kubeScheduler',
  'stateDir',
  'storeCaCert',
  'storeCaKey',
  'storeLimit',
  'storePassword',
  'storeReadRate',
  'wakeConcurrency',
) {}

export function maxConcurrentStarts({ wakeConcurrency }: ControlPlaneSettings): number {
  return wakeConcurrency ?? availableParallelism();
}
