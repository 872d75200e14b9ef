import { isFinished, namespaceOf, type Pod, type PodSpec } from '@ebbtide/pods';
import { isQuantity, toMillis, toUnits } from '@ebbtide/sdk';
import { isBreak, type Work } from '@ebbtide/time-slices';
import type { ResourceQuota, ScopedResourceSelectorRequirement } from 'kubernetes-types/core/v1';
import { aggregate, containersOf, requestsOf } from './requests';
import { plus, readResources, type Resources } from './resources';

interface QuotaBalance {
  quota: ResourceQuota;
  /** What remains of each limit that applies to pods, by its name in `spec.hard`. */
  left: Map<string, number>;
}

/** What each ResourceQuota has left. It counts the pods itself, since a quota's status lags behind them. */
export class Quotas {
  private readonly balances: Map<string, QuotaBalance[]>;

  constructor(quotas: readonly ResourceQuota[]) {
    const balances = quotas.map((quota) => {
      const hard = Object.entries(quota.spec?.hard ?? {}).filter(
        ([name, quantity]) => COUNTS_PODS.test(name) && isQuantity(quantity),
      );
      return { quota, left: new Map(hard.map(([name, quantity]) => [name, amountOf(name, quantity)])) };
    });
    this.balances = Map.groupBy(balances, ({ quota }) => namespaceOf(quota));
  }

  /** The quotas that remain after these pods are charged. */
  static *after(all: readonly ResourceQuota[], pods: readonly Pod[]): Work<Quotas> {
    const quotas = new Quotas(all);
    for (const [step, pod] of all.length > 0 ? pods.entries() : []) {
      const balances = isFinished(pod) ? [] : quotas.covering(pod);
      charge(balances, pod, 1);
      if (isBreak(step) || balances.length > 4) yield;
    }
    return quotas;
  }

  /** Charges as many copies of a pod as the quotas admit, up to `most`, and returns how many. */
  takeCopies(pod: Pod, most: number): number {
    const balances = this.covering(pod);
    let count = most;
    for (const { left } of balances) {
      for (const [name, amount] of left) {
        const usage = usageOf(pod, name);
        if (lacks(pod, name)) count = 0;
        else if (usage > 0) count = Math.min(count, Math.floor(Math.max(0, amount) / usage));
      }
    }
    charge(balances, pod, count);
    return count;
  }

  /** Charges one more pod, or returns why a quota would reject it. */
  take(pod: Pod): string | undefined {
    const balances = this.covering(pod);
    for (const { quota, left } of balances) {
      for (const [name, amount] of left) {
        if (lacks(pod, name))
          return `The quota ${quota.metadata?.name ?? ''} requires every container to state ${name}.`;
        if (usageOf(pod, name) > Math.max(0, amount))
          return `It would exceed ${name} of the quota ${quota.metadata?.name ?? ''}.`;
      }
    }
    charge(balances, pod, 1);
    return undefined;
  }

  private covering(pod: Pod): QuotaBalance[] {
    return (this.balances.get(namespaceOf(pod)) ?? []).filter(({ quota: { spec } }) => {
      const scopes = spec?.scopes?.map((scopeName) => ({ scopeName, operator: 'Exists' })) ?? [];
      return [...scopes, ...(spec?.scopeSelector?.matchExpressions ?? [])].every((scope) =>
        isInScope(pod, scope),
      );
    });
  }
}

const COUNTS_PODS =
  /^(pods|count\/pods|cpu|memory|ephemeral-storage|hugepages-.+|(requests|limits)\.(?!storage$).+)$/;

/** Millicores for CPU, and whole units for any other resource. */
function amountOf(resource: string, quantity: string): number {
  return /(^|\.)cpu$/.test(resource) ? toMillis(quantity) : toUnits(quantity);
}

function charge(balances: QuotaBalance[], pod: Pod, count: number): void {
  for (const { left } of balances)
    for (const [name, amount] of left) left.set(name, amount - count * usageOf(pod, name));
}

/** A pod that can't be parsed uses no quota. The plan reports it as unplaced. */
function usageOf({ spec = { containers: [] } }: Pod, name: string): number {
  try {
    const used = name.startsWith('limits.') ? limitsOf(spec) : requestsOf(spec);
    const resource = name.replace(/^(requests\.|limits\.|count\/)/, '');
    if (resource === 'cpu' || resource === 'memory' || resource === 'pods') return used[resource];
    return resource === 'ephemeral-storage' ? used.storage : (used.other?.[resource] ?? 0);
  } catch {
    return 0;
  }
}

function limitsOf(spec: PodSpec): Resources {
  const total = aggregate(spec, ({ resources }) => resources?.limits);
  const own = readResources(spec.resources?.limits);
  const limits = { ...total, cpu: own.cpu || total.cpu, memory: own.memory || total.memory };
  return plus(limits, readResources(spec.overhead));
}

function lacks(pod: Pod, name: string): boolean {
  const [, side, resource] = /^(?:(requests|limits)\.)?(cpu|memory)$/.exec(name) ?? [];
  if (!resource || pod.spec?.resources) return false;
  return containersOf(pod.spec).some(
    ({ resources }) =>
      (resources?.limits?.[resource] ?? (side === 'limits' ? undefined : resources?.requests?.[resource])) ===
      undefined,
  );
}

function isInScope(
  pod: Pod,
  { scopeName, operator, values = [] }: ScopedResourceSelectorRequirement,
): boolean {
  const { activeDeadlineSeconds, priorityClassName = '' } = pod.spec ?? {};
  const bestEffort = ['cpu', 'memory', 'limits.cpu', 'limits.memory'];
  switch (scopeName) {
    case 'Terminating':
    case 'NotTerminating':
      return (activeDeadlineSeconds !== undefined) === (scopeName === 'Terminating');
    case 'BestEffort':
    case 'NotBestEffort':
      return bestEffort.every((name) => usageOf(pod, name) === 0) === (scopeName === 'BestEffort');
    case 'PriorityClass':
      return operator.endsWith('In')
        ? values.includes(priorityClassName) === (operator === 'In')
        : (priorityClassName !== '') === (operator === 'Exists');
    default:
      return false;
  }
}
