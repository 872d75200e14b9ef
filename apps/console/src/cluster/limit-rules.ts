import {
  formatDuration,
  idleAfterMsOf,
  parseSleepAfter,
  type AccountReport,
  type Cluster,
  type ClusterDefaults,
  type ClusterUpdate,
} from '@ebbtide/sdk/browser';
import { counted, number } from '../format';

/** Each limit's label, and what it does. */
export const LIMITS = {
  maxNodes: ['Most nodes', 'A lower limit stops further rentals. It releases no node.'],
  maxPricePerHour: [
    'Most price an hour',
    'For all nodes together. A lower limit stops further rentals. It releases no node.',
  ],
  hold: [
    'Hold',
    'How long a node stays after its last pod. A shorter time also applies to nodes that are idle now.',
  ],
  nodeLifetime: [
    'Node lifetime',
    'When a node is replaced. The nodes that are rented now keep their expiry.',
  ],
  sleepAfter: [
    'Sleep after',
    'How long the cluster stays awake unused, or never. It does not sleep while it has a node.',
  ],
  cpu: ['Spare CPU', 'Kept free even with no pod, such as 500m. It keeps a node rented.'],
  memory: ['Spare memory', 'Kept free in the same way, such as 1Gi.'],
} as const;

export type Limit = keyof typeof LIMITS;

/** What the cluster rents now. */
export interface Rented {
  nodes: number;
  pricePerHour: number;
}

/** The cluster's own setting, or an empty text. */
export function settingOf({ spec: { sleepAfter, scaling } }: Cluster, limit: Limit): string {
  const all: Partial<Record<Limit, string | number>> = { ...scaling, ...scaling?.spare, sleepAfter };
  return String(all[limit] ?? '');
}

export function defaultOf(defaults: ClusterDefaults, limit: Limit): string {
  const all: Partial<Record<Limit, string | number>> = defaults;
  return String(all[limit] ?? 'none');
}

/** Says which value applies, and whatever else can take effect before it. */
export function inForce(
  limit: Limit,
  cluster: Cluster,
  defaults: ClusterDefaults,
  quotas: AccountReport['quotas'] = {},
): string {
  const own = settingOf(cluster, limit);
  const value = own || defaultOf(defaults, limit);
  const said = `In force: ${value}${!own && limit in defaults ? ", the operator's default" : ''}.`;
  if (limit === 'maxNodes' && quotas.nodes !== undefined)
    return `${said} Your quota for all clusters is ${counted(quotas.nodes, 'node')}.`;
  if (limit === 'maxPricePerHour' && quotas.pricePerHour !== undefined)
    return `${said} Your quota for all clusters is ${quotas.pricePerHour}.`;
  if (limit === 'sleepAfter' && value !== 'never' && idleAfterMsOf(cluster) < (parseSleepAfter(value) ?? 0))
    return `In force: ${formatDuration(idleAfterMsOf(cluster))}, because the cluster hibernates after that time.`;
  return said;
}

/** Says what happens if the cluster rents more than these limits allow. */
export function excessOf(
  { nodes, pricePerHour }: Rented,
  maxNodes: string,
  maxPrice: string,
): string | undefined {
  const excess = [
    nodes > Number(maxNodes) &&
      Number(maxNodes) >= 1 &&
      `has ${counted(nodes, 'node')}, and the limit is ${maxNodes}`,
    pricePerHour > Number(maxPrice) &&
      Number(maxPrice) >= 0 &&
      `costs ${number(pricePerHour)} an hour, and the limit is ${maxPrice}`,
  ].filter(Boolean);
  if (excess.length === 0) return undefined;
  return `The cluster ${excess.join('. It ')}. This releases no node and stops no pod. While it is over the limit, no node is rented: pods that don't fit stay Pending, and a node that expires might not be replaced. To pay less now, scale your workloads down.`;
}

/** An empty text unsets its limit. A text that is no number is sent as it is, so that the gateway says what is wrong. */
export function updateOf(typed: Record<string, string>): ClusterUpdate {
  const entries = Object.entries(typed).map(([limit, text]) => {
    const isNumber = limit.startsWith('max') && Number.isFinite(Number(text));
    return [limit, text.trim() === '' ? null : isNumber ? Number(text) : text.trim()];
  });
  const { cpu, memory, ...rest } = Object.fromEntries(entries) as ClusterUpdate &
    NonNullable<ClusterUpdate['spare']>;
  return { ...rest, spare: cpu === undefined && memory === undefined ? undefined : { cpu, memory } };
}
