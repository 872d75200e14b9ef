import { allocatable, isHeld } from '@ebbtide/sdk';
import { DEFAULT_SHAPES } from '../../libs/settings/src/shapes';
import { cpuOf, isServing, isStaying, type Tenant } from '../models/tenant';
import { world } from '../world';
import { liveClaims, priceOf } from './invariants';

// Each says what is still wrong, if anything is.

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

/** Whether it fits on a node that is there, or on one more within the limits. A limit that is spent on no node is no excuse. */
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

/** A guest that shares its receipt with a node is its bidder's own waste: nobody else can know of it. */
export function strayGuest(): string | undefined {
  const { guests } = world;
  const serving = guests.filter(({ node, sound, claim }) => node && sound && claim && isHeld(claim));
  const stray = guests.find(
    ({ running, boot }) => running && !serving.some((each) => each.boot.receipt === boot.receipt),
  );
  return stray && `${stray.boot.bidder} still runs a guest for ${stray.claim?.metadata.name}.`;
}

/** For when all work is gone. */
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
