import {
  KEPT_MONTHS,
  timeOfStep,
  type Cluster,
  type NodeClaim,
  type UsageMonth,
  type UsageRecordSpec,
} from '@ebbtide/sdk';
import { isAwake } from './tide';

export interface Seen {
  awake: boolean;
  claims: readonly NodeClaim[];
}

export const NOTHING: Seen = { awake: false, claims: [] };

export function monthOf(time: number): string {
  return new Date(time).toISOString().slice(0, 7);
}

export function totalOf(months: UsageMonth[]): Record<'nodeHours' | 'awakeHours' | 'cost', number> {
  const sum = (field: Exclude<keyof UsageMonth, 'month'>): number =>
    months.reduce((total, each) => total + each[field], 0);
  return {
    nodeHours: sum('nodeSeconds') / 3_600,
    awakeHours: sum('awakeSeconds') / 3_600,
    cost: sum('cost'),
  };
}

/** A cluster's initial record. A cluster that is awake and whose spec never changed has been awake since its creation. */
export function blankFor(cluster: Cluster): UsageRecordSpec {
  const { name, generation, creationTimestamp } = cluster.metadata;
  const { account, id } = cluster.spec;
  const awakeSince = generation === 1 && isAwake(cluster) ? creationTimestamp : undefined;
  return { account, cluster: { name, id }, months: [], awakeSince, nodes: [], counted: [] };
}

/** Updates a record from the observed state. It is idempotent, so nothing is counted twice. */
export function tally(record: UsageRecordSpec, { awake, claims }: Seen, now: number): UsageRecordSpec {
  const months = new Map(record.months.map((entry) => [entry.month, { ...entry }]));
  const add = (since: string, until: number, count: (month: UsageMonth, seconds: number) => void): void => {
    for (let from = Date.parse(since), to; from < until; from = to) {
      const [month, date] = [monthOf(from), new Date(from)];
      to = Math.min(until, Date.UTC(date.getUTCFullYear(), date.getUTCMonth() + 1));
      const entry = months.get(month) ?? { month, nodeSeconds: 0, awakeSeconds: 0, cost: 0 };
      months.set(month, entry);
      count(entry, (to - from) / 1_000);
    }
  };
  if (record.awakeSince && !awake)
    add(record.awakeSince, now, (month, seconds) => (month.awakeSeconds += seconds));

  const byUid = new Map(claims.map((claim) => [claim.metadata.uid, claim]));
  const counted = record.counted.filter((uid) => byUid.has(uid));
  const known = new Set([...counted, ...record.nodes.map(({ uid }) => uid)]);
  const nodes: UsageRecordSpec['nodes'] = [];
  for (const node of [
    ...record.nodes,
    ...claims.filter(({ metadata }) => !known.has(metadata.uid)).flatMap(rentalOf),
  ]) {
    const claim = byUid.get(node.uid);
    if (claim && !claim.status.endedAt) {
      nodes.push(node);
      continue;
    }
    add(node.since, claim?.status.endedAt ? Date.parse(claim.status.endedAt) : now, (month, seconds) => {
      month.nodeSeconds += seconds;
      month.cost += (seconds / 3_600) * node.pricePerHour;
    });
    if (claim) counted.push(node.uid);
  }
  return {
    ...record,
    months: [...months.values()].sort((a, b) => (a.month < b.month ? -1 : 1)).slice(-KEPT_MONTHS),
    awakeSince: awake ? (record.awakeSince ?? new Date(now).toISOString()) : undefined,
    nodes,
    counted,
  };
}

/**
 * A node's usage starts when its bidder confirms the rental with a receipt. If the NodeClaim adopted the node of a
 * deleted NodeClaim, the time before the adoption was already counted under that one.
 */
function rentalOf({ metadata, spec, status }: NodeClaim): UsageRecordSpec['nodes'] {
  const receipt = timeOfStep(status, 'receipt');
  if (receipt === undefined) return [];
  const since = new Date(Math.max(receipt, Date.parse(metadata.creationTimestamp))).toISOString();
  return [{ uid: metadata.uid, since, pricePerHour: spec.shape.pricePerHour }];
}
