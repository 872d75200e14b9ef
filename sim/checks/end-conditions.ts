import { allocatable, isHeld } from '@ebbtide/sdk';
import { DEFAULT_SHAPES } from '../../libs/settings/src/shapes';
import { cpuOf, isServing, isStaying, type Tenant } from '../models/tenant';
import { world } from '../world';
import { liveClaims, priceOf } from './invariants';

// Each check returns what is still wrong, or nothing.

export function waitingPod(): string | undefined {
  for (const tenant of world.tenants) {
    for (const pod of tenant.store.list('pods').filter(isStaying)) {
      const guest = world.guests.find(({ node }) => node && node.name === pod.spec.nodeName);
      if (guest ? !guest.sound || !isServing(pod) : isFeasible(tenant, cpuOf(pod)))
        return `Pod ${pod.metadata.name} of ${tenant.api.name} does not run.`;
    }
  }
  return undefined;
}

/**
 * Whether a pod fits on an existing node, or on one more within the limits. Only nodes that really exist count against
 * a limit.
 */
function isFeasible(tenant: Tenant, cpu: number): boolean {
  const { maxNodes = Infinity, maxPricePerHour = Infinity } = tenant.cluster.spec.scaling!;
  const working = (of?: Tenant): ReturnType<typeof liveClaims> =>
    liveClaims(of).filter(({ metadata }) =>
      world.guests.some(({ node, sound }) => sound && node?.name === metadata.name),
    );
  const claims = working(tenant);
  if (tenant.rooms().some((room) => room.cpu >= cpu)) return true;
  if (claims.length >= maxNodes || working().length >= (world.quota ?? Infinity)) return false;
  return DEFAULT_SHAPES.some(
    (shape) => allocatable(shape).cpu >= cpu && priceOf(claims) + shape.pricePerHour <= maxPricePerHour,
  );
}

/** An extra guest under the same receipt as a node is not counted, because only its bidder can know that it exists. */
export function strayGuest(): string | undefined {
  const { guests } = world;
  const serving = guests.filter(({ node, sound, claim }) => node && sound && claim && isHeld(claim));
  const stray = guests.find(
    ({ running, boot }) => running && !serving.some((each) => each.boot.receipt === boot.receipt),
  );
  return stray && `${stray.boot.bidder} still runs a guest for ${stray.claim?.metadata.name}.`;
}

/** The checks for after all workloads have been deleted. */
export function leftover(): string | undefined {
  const guest = world.guests.find(({ running }) => running);
  if (guest) return `${guest.boot.bidder} still runs a guest for ${guest.claim?.metadata.name}.`;
  const [object] = [
    ...liveClaims(),
    ...['computecontracts', 'infras'].flatMap((plural) => world.hosting.store.list(plural)),
    ...world.tenants.flatMap(({ store }) => store.list('nodes')),
  ];
  return object && `${object.kind ?? 'Node'} ${object.metadata.name} is still there.`;
}
