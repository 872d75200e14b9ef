import { overQuota, type NodeClaim, type Quotas, type Shape } from '@ebbtide/sdk';

/** Prices are decimal, and their sums are not. */
const ROUNDING = 1e-9;

/**
 * What an account's quotas say against one more node. A node that is being replaced does not count beside its
 * successor, or an account at its quota could never renew one.
 */
export function quotaAgainst(
  { nodes, pricePerHour }: Quotas,
  live: readonly NodeClaim[],
  { shape, replaces = [] }: { shape: Shape; replaces?: string[] },
): string | undefined {
  const replaced = new Set([...replaces, ...live.flatMap(({ spec }) => spec.replaces ?? [])]);
  const counted = live.filter(({ metadata }) => !replaced.has(metadata.name));
  if (counted.length >= (nodes ?? Infinity))
    return `${overQuota('nodes', nodes ?? 0)}, in all its clusters together.`;
  const price = counted.reduce((sum, { spec }) => sum + spec.shape.pricePerHour, shape.pricePerHour);
  if (pricePerHour === undefined || price <= pricePerHour + ROUNDING) return undefined;
  return `${overQuota('pricePerHour', pricePerHour)}, and a ${shape.name} node would bring it to ${Number(price.toFixed(6))}.`;
}
