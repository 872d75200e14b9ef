import {
  isHeld,
  isHibernating,
  MAX_TIDE_POINTS,
  timeOfStep,
  type Cluster,
  type NodeClaim,
  type TidePoint,
  type UsageRecordSpec,
} from '@ebbtide/sdk';

type Level = Omit<TidePoint, 'at'>;

/** A cluster also counts as awake while its control plane is starting, or failing to start. */
export function isAwake(cluster: Cluster | undefined): boolean {
  const { instance, phase, reason } = cluster?.status ?? {};
  return instance !== undefined || phase === 'Initializing' || reason === 'failing';
}

export function levelOf(cluster: Cluster | undefined, claims: readonly NodeClaim[]): Level {
  const awake = isAwake(cluster);
  const shapes = claims
    .filter((claim) => isHeld(claim) && timeOfStep(claim.status, 'receipt') !== undefined)
    .map(({ spec }) => spec.shape);
  return {
    awake,
    // The pending pods of a hibernating cluster are not demand.
    demand: awake && cluster && !isHibernating(cluster) ? (cluster.status.load?.cpu ?? 0) / 1_000 : 0,
    supply: shapes.reduce((sum, { cpu }) => sum + cpu, 0),
    nodes: shapes.length,
    pricePerHour: Number(shapes.reduce((sum, { pricePerHour }) => sum + pricePerHour, 0).toFixed(9)),
  };
}

/**
 * The hourly price without the nodes that are being replaced. Counting a node and its replacement would double the
 * peak price, and a cluster that is always on would seem to save half of it.
 */
export function steadyPriceOf(claims: readonly NodeClaim[]): number {
  const replaced = claims.filter(isHeld).flatMap(({ spec }) => spec.replaces ?? []);
  return levelOf(
    undefined,
    claims.filter(({ metadata }) => !replaced.includes(metadata.name)),
  ).pricePerHour;
}

/** Adds a point to the record's history (`tide`), unless the last point has the same values. */
export function withLevel(
  record: UsageRecordSpec,
  level: Level,
  now: number,
  steadyPrice = level.pricePerHour,
): UsageRecordSpec {
  const { tide = [], peakPricePerHour = 0 } = record;
  const last = tide.at(-1) ?? levelOf(undefined, []);
  if (Object.entries(level).every(([field, value]) => last[field as keyof Level] === value)) return record;
  const points = [...tide, { at: new Date(now).toISOString(), ...level }];
  if (points.length > MAX_TIDE_POINTS) {
    // Drops the point that lasted the shortest time relative to its age, so that recent changes keep their detail.
    const weights = tide.map(
      ({ at }, index) =>
        (Date.parse(points[index + 1]?.at ?? '') - Date.parse(at)) / (now - Date.parse(at) + 1),
    );
    points.splice(weights.indexOf(Math.min(...weights)), 1);
  }
  return { ...record, tide: points, peakPricePerHour: Math.max(peakPricePerHour, steadyPrice) };
}
