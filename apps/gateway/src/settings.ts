import { CLUSTER_SETTINGS } from '@ebbtide/clusters';
import { settingsOf } from '@ebbtide/service';

export class GatewaySettings extends settingsOf(
  ...CLUSTER_SETTINGS,
  'accountVouchers',
  'accounts',
  'acmeCa',
  'acmeDirectory',
  'acmeEmail',
  'acmeHost',
  'acmeReplacesCa',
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
  'scaleHoldMs',
  'scaleMaxNodes',
  'scalePodsPerNode',
  'shapes',
  'nodeDisk',
  'stunAddress',
  'stunService',
  'tlsCa',
  'tlsCert',
  'tlsKey',
  'tunnelAddress',
  'tunnelListen',
) {}

export function acmeUrlOf({ acmeHost, publicUrl }: GatewaySettings): string | undefined {
  return acmeHost && Object.assign(new URL(publicUrl), { hostname: acmeHost }).origin;
}

/** The CA that a client of this URL must be given. A client of `ACME_HOST` uses its system's CAs. */
export function pinnedCaOf(
  { acmeHost, publicUrl, tlsCa }: GatewaySettings,
  url = publicUrl,
): string | undefined {
  return new URL(url).hostname === acmeHost ? undefined : tlsCa;
}

export function consoleUrlOf({ consolePort, publicUrl }: GatewaySettings, trustedUrl?: string): string {
  return consolePort ? `http://127.0.0.1:${consolePort}` : (trustedUrl ?? publicUrl);
}
