import type { Tide, TidePoint } from '@ebbtide/sdk/browser';

const HOUR_MS = 3_600_000;

export interface Interval extends Omit<TidePoint, 'at'> {
  from: number;
  to: number;
}

export interface ReadTide extends Tide {
  /** How far the gateway's clock is ahead of the browser's. */
  skewMs: number;
}

/** The chart's values between two times, as intervals without gaps. Before the first point, all values are zero. */
export function intervalsOf(points: TidePoint[], from: number, to: number): Interval[] {
  const all = [
    { at: new Date(0).toISOString(), awake: false, demand: 0, supply: 0, nodes: 0, pricePerHour: 0 },
    ...points,
  ];
  return all
    .map(({ at, ...level }, index) => {
      const next = all[index + 1];
      return {
        ...level,
        from: Math.max(from, Date.parse(at)),
        to: next ? Math.min(to, Date.parse(next.at)) : to,
      };
    })
    .filter((interval) => interval.to > interval.from);
}

/** The top of the scale of cores. Demand that no node can serve is cut off, so that the nodes keep half of the height. */
export function scaleOf(demand: number, supply: number): number {
  return supply > 0 ? Math.min(Math.max(demand, supply), 2 * supply) : demand;
}

/** Computes the savings up to `now`, assuming that the last point's values have not changed since they were read. */
export function savingsOf(
  { points, since, used, peakPricePerHour, now: readAt }: Tide,
  now: number,
): Record<'ms' | 'asleepMs' | 'cost' | 'alwaysOn', number> {
  const [last, later] = [points.at(-1), Math.max(0, now - Date.parse(readAt))];
  const ms = Math.max(0, now - Date.parse(since));
  const cost = used.cost + ((last?.pricePerHour ?? 0) * later) / HOUR_MS;
  return {
    ms,
    asleepMs: Math.max(0, ms - used.awakeHours * HOUR_MS - (last?.awake ? later : 0)),
    cost,
    alwaysOn: Math.max(cost, (peakPricePerHour * ms) / HOUR_MS),
  };
}
