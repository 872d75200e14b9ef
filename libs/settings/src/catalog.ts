import { loadKubeconfig } from '@ebbtide/controller-kit';
import { MAX_NODES_LIMIT, messageOf } from '@ebbtide/sdk';
import { DEFAULT_SHAPES, readShapes } from './shapes';
import * as is from './values';

export interface Setting<T> {
  variable: string;
  parse: is.Parser<T>;
  /** Absent for a setting that is required. */
  fallback?: { value: T };
  /** Its value is never shown. */
  secret?: true;
  /** It names a file with a secret, whose content may be given by mistake. Only a path is shown. */
  secretFile?: true;
}

function required<T>(name: string, parse: is.Parser<T>): Setting<T> {
  return { variable: `EBBTIDE_${name}`, parse };
}

function optional<T>(name: string, parse: is.Parser<T>): Setting<T | undefined> {
  return { ...required(name, parse), fallback: { value: undefined } };
}

function preset<T>(name: string, parse: is.Parser<T>, text: string): Setting<T> {
  return { ...required(name, parse), fallback: { value: parse(text) } };
}

function secret<T>(setting: Setting<T>): Setting<T> {
  return { ...setting, secret: true };
}

function secretFile<T>(setting: Setting<T>): Setting<T> {
  return { ...setting, secretFile: true };
}

const kubeconfig: is.Parser<ReturnType<typeof loadKubeconfig>> = (text) => {
  const path = is.file(text);
  try {
    return loadKubeconfig(path);
  } catch (cause) {
    throw new Error(`must be a kubeconfig: ${messageOf(cause)}`, { cause });
  }
};

/** Every setting of every service. `docs/settings.md` describes them. */
export const CATALOG = {
  logLevel: preset('LOG_LEVEL', is.oneOf('debug', 'info', 'warn', 'error'), 'info'),
  listen: required('LISTEN', is.address),
  natsUrl: required('NATS_URL', is.origin('nats')),
  natsToken: secret(optional('NATS_TOKEN', is.text)),
  hostKubeconfig: secretFile(required('HOST_KUBECONFIG', kubeconfig)),
  namespace: preset('NAMESPACE', is.name, 'ebbtide-system'),

  plcUrl: preset('PLC_URL', is.origin('https', 'http'), 'https://plc.directory'),
  allowedRanges: preset('ALLOWED_RANGES', is.listOf(is.cidr), ''),

  accounts: preset('ACCOUNTS', is.listOf(is.did), ''),
  publicUrl: required('PUBLIC_URL', is.origin('https')),
  tlsCert: required('TLS_CERT', is.pem),
  tlsKey: secretFile(required('TLS_KEY', is.pem)),
  tlsCa: optional('TLS_CA', is.pem),
  guestListen: optional('GUEST_LISTEN', is.address),
  guestUrl: optional('GUEST_URL', is.origin('https')),
  tunnelListen: required('TUNNEL_LISTEN', is.address),
  tunnelAddress: required('TUNNEL_ADDRESS', is.address),
  egressListen: required('EGRESS_LISTEN', is.address),
  nodeBundle: required('NODE_BUNDLE', is.file),
  stateDir: required('STATE_DIR', is.path),
  controlPlanePorts: required('CONTROL_PLANE_PORTS', is.portRange),
  kubeApiserver: required('KUBE_APISERVER', is.program),
  kubeControllerManager: required('KUBE_CONTROLLER_MANAGER', is.program),
  kubeScheduler: required('KUBE_SCHEDULER', is.program),
  storeEndpoint: required('STORE_ENDPOINT', is.origin('https')),
  storeCaCert: required('STORE_CA_CERT', is.pem),
  storeCaKey: secretFile(required('STORE_CA_KEY', is.pem)),
  storePassword: secret(required('STORE_PASSWORD', is.text)),
  advertiseAddress: preset('MARKET_ADVERTISE_ADDRESS', is.endpointAddress, '10.126.0.1'),

  shapes: { ...required('SHAPES', (text) => readShapes(is.file(text))), fallback: { value: DEFAULT_SHAPES } },
  scaleHoldMs: preset('SCALE_HOLD', is.duration, '2m'),
  scaleMaxNodes: preset('SCALE_MAX_NODES', is.whole(1, MAX_NODES_LIMIT), '10'),
  scalePodsPerNode: optional('SCALE_PODS_PER_NODE', is.whole(1, 1_000_000)),

  marketUrl: optional('MARKET_URL', is.origin('https', 'http')),
  bidders: preset('MARKET_BIDDER_DIDS', is.listOf(is.did), ''),
  vouchers: preset('MARKET_VOUCHER_DIDS', is.listOf(is.did), ''),
  relays: preset('MARKET_RELAYS', is.listOf(is.origin('https', 'http')), ''),
  bidWindowMs: preset('MARKET_BID_WINDOW', is.positiveDuration, '30s'),
  preferenceWindowMs: preset('MARKET_PREFERENCE_WINDOW', is.duration, '2s'),
  publishInfra: preset('MARKET_PUBLISH_INFRA', is.flag, 'false'),
  nodeLifetimeMs: preset('NODE_LIFETIME', is.lifetime, '24h'),
  deniedBidders: preset('MARKET_DENY_BIDDER_DIDS', is.listOf(is.did), ''),
  releaseTimeoutMs: preset('MARKET_RELEASE_TIMEOUT', is.positiveDuration, '5m'),
  joinGraceMs: preset('NODE_JOIN_GRACE', is.positiveDuration, '1m'),
  lossGraceMs: preset('NODE_LOSS_GRACE', is.positiveDuration, '1m'),
  bootTimeoutMs: preset('NODE_BOOT_TIMEOUT', is.positiveDuration, '10m'),
} satisfies Record<string, Setting<unknown>>;

export type SettingName = keyof typeof CATALOG;
export type Settings<K extends SettingName> = { readonly [P in K]: ReturnType<(typeof CATALOG)[P]['parse']> };
