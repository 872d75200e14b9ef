import { settingsOf } from '@ebbtide/service';
import { ACCOUNT_SETTINGS, type Address } from '@ebbtide/settings';

/** The gateway and the control-plane service both read these, and must be given the same values. */
export const CLUSTER_SETTINGS = [
  ...ACCOUNT_SETTINGS,
  'advertiseAddress',
  'auditPolicy',
  'egressAddress',
  'egressListen',
  'kubeVersionsDir',
  'nodeBundle',
  'nodeBundles',
  'nodeRange',
  'podRange',
  'pods',
  'publicUrl',
  'runtime',
  'serviceRange',
  'sleepAfterMs',
  'storeEndpoint',
] as const;

export class ClusterSettings extends settingsOf(...CLUSTER_SETTINGS) {}

/** Where tenant API servers reach the gateway's egress proxy. */
export function egressAddressOf({ egressAddress, egressListen }: ClusterSettings): Address {
  return egressAddress ?? egressListen;
}
