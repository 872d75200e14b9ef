import { CLUSTER_SETTINGS } from '@ebbtide/clusters';
import { settingsOf } from '@ebbtide/service';

export class GatewaySettings extends settingsOf(
  ...CLUSTER_SETTINGS,
  'accountVouchers',
  'accounts',
  'allowedRanges',
  'connectionsPerAddress',
  'consolePort',
  'controlPlaneUrl',
  'guestListen',
  'guestUrl',
  'handleResolver',
  'homeManifest',
  'ingressCert',
  'ingressDomain',
  'ingressKey',
  'ingressListen',
  'ingressMaxBody',
  'ingressPort',
  'ingressTlsListen',
  'lbBind',
  'lbPorts',
  'lbSharedListen',
  'nodeLifetimeMs',
  'plcUrl',
  'replicaAddress',
  'requestHoldMs',
  'scaleMaxNodes',
  'scalePodsPerNode',
  'shapes',
  'stunAddress',
  'tlsCa',
  'tlsCert',
  'tlsKey',
  'tunnelAddress',
  'tunnelListen',
) {}

export function consoleUrlOf({ consolePort, publicUrl }: GatewaySettings): string {
  return consolePort ? `http://127.0.0.1:${consolePort}` : publicUrl;
}
