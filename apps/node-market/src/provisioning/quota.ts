import { overQuota, type NodeClaim, type Quotas, type Shape } from '@ebbtide/sdk';

/** Tolerance for floating-point error in a sum of prices. */
const ROUNDING = 1e-9;

/**
 * Why one more node would exceed the account's quotas, if it would. A replacement is checked without the nodes that it
 * replaces, or an account at its quota could never replace a node. Once it exists, both count until the old ones are
 * gone.
 */
export function whyOverQuota(
  { nodes, pricePerHour }: Quotas,
  live: readonly { metadata: { name: string }; spec: NodeClaim['spec'] }[],
  { shape, replaces = [] }: { shape: Shape; replaces?: string[] },
): string | undefined {
  const counted = live.filter(({ metadata }) => !replaces.includes(metadata.name));
  const isOver = live.length > (nodes ?? Infinity);
  if (isOver || counted.length >= (nodes ?? Infinity))
    return `${overQuota('nodes', nodes ?? 0)}, in all its clusters together.`;
  const price = counted.reduce((sum, { spec }) => sum + spec.shape.pricePerHour, shape.pricePerHour);
  if (pricePerHour === undefined || price <= pricePerHour + ROUNDING) return undefined;
  return `${overQuota('pricePerHour', pricePerHour)}, and a ${shape.name} node would bring it to ${Number(price.toFixed(6))}.`;
}
