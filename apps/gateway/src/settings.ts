import { availableParallelism } from 'node:os';
import { settingsOf } from '@ebbtide/service';

export class GatewaySettings extends settingsOf(
  'accounts',
  'plcUrl',
  'allowedRanges',
  'publicUrl',
  'tlsCert',
  'tlsKey',
  'tlsCa',
  'guestListen',
  'guestUrl',
  'tunnelListen',
  'tunnelAddress',
  'egressListen',
  'nodeBundle',
  'advertiseAddress',
  'stateDir',
  'controlPlanePorts',
  'kubeApiserver',
  'kubeControllerManager',
  'kubeScheduler',
  'storeEndpoint',
  'storeCaCert',
  'storeCaKey',
  'storePassword',
  'storeLimit',
  'kubeVersionsDir',
  'bootstrap',
  'auditPolicy',
  'sleepAfterMs',
  'wakeConcurrency',
  'gcPercent',
  'backupDir',
  'backupEveryMs',
  'backupKeep',
) {}

export function startsAtOnce({ wakeConcurrency }: GatewaySettings): number {
  return wakeConcurrency ?? availableParallelism();
}
