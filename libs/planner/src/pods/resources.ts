import { toMillis, toUnits, type Quantity } from '@ebbtide/sdk';

/** Millicores, bytes of memory, pod slots, bytes of ephemeral storage, durable volumes, and other resources by name. */
export interface Resources {
  cpu: number;
  memory: number;
  pods: number;
  storage: number;
  volumes: number;
  other: Record<string, number> | undefined;
}

export const DIMENSIONS = ['cpu', 'memory', 'pods', 'storage', 'volumes'] as const;
export const NOTHING: Readonly<Resources> = {
  cpu: 0,
  memory: 0,
  pods: 0,
  storage: 0,
  volumes: 0,
  other: undefined,
};

/** Throws if a quantity can't be read. */
export function readResources(list: Record<string, Quantity> | undefined): Resources {
  const read = { ...NOTHING };
  for (const name in list) {
    const quantity = list[name] ?? 0;
    if (name === 'cpu') read.cpu = toMillis(quantity);
    else if (name === 'memory') read.memory = toUnits(quantity);
    else if (name === 'pods') read.pods = toUnits(quantity);
    else if (name === 'ephemeral-storage') read.storage = toUnits(quantity);
    else if (toUnits(quantity) > 0) read.other = { ...read.other, [name]: toUnits(quantity) };
  }
  return read;
}

export function plus(a: Resources, b: Resources): Resources {
  return {
    cpu: a.cpu + b.cpu,
    memory: a.memory + b.memory,
    pods: a.pods + b.pods,
    storage: a.storage + b.storage,
    volumes: a.volumes + b.volumes,
    other: b.other ? combine(a, b, (x, y) => x + y) : a.other,
  };
}

/** Never below zero, since an overcommitted node still takes a pod that requests none of that resource. */
export function minus(a: Resources, b: Resources): Resources {
  return {
    cpu: Math.max(0, a.cpu - b.cpu),
    memory: Math.max(0, a.memory - b.memory),
    pods: Math.max(0, a.pods - b.pods),
    storage: Math.max(0, a.storage - b.storage),
    volumes: Math.max(0, a.volumes - b.volumes),
    other: b.other ? combine(a, b, (x, y) => Math.max(0, x - y)) : a.other,
  };
}

export function larger(a: Resources, b: Resources): Resources {
  return {
    cpu: Math.max(a.cpu, b.cpu),
    memory: Math.max(a.memory, b.memory),
    pods: Math.max(a.pods, b.pods),
    storage: Math.max(a.storage, b.storage),
    volumes: Math.max(a.volumes, b.volumes),
    other: b.other ? combine(a, b, Math.max) : a.other,
  };
}

export function totalOf(all: readonly { need: Resources }[]): Resources {
  const total = { ...NOTHING };
  for (const { need } of all) {
    total.cpu += need.cpu;
    total.memory += need.memory;
    total.pods += need.pods;
    total.storage += need.storage;
    total.volumes += need.volumes;
    if (need.other) total.other = combine(total, need, (x, y) => x + y);
  }
  return total;
}

export function fits(need: Resources, room: Resources): boolean {
  if (
    need.cpu > room.cpu ||
    need.memory > room.memory ||
    need.pods > room.pods ||
    need.storage > room.storage ||
    need.volumes > room.volumes
  )
    return false;
  for (const name in need.other) if ((need.other[name] ?? 0) > (room.other?.[name] ?? 0)) return false;
  return true;
}

export function describe({ cpu, memory, storage, other }: Resources): string {
  const mebibytes = (bytes: number): string => `${Math.ceil(bytes / 2 ** 20)}Mi`;
  const more = Object.entries(other ?? {}).map(([name, amount]) => `${amount} of ${name}`);
  const parts = [
    `${cpu}m of CPU`,
    `${mebibytes(memory)} of memory`,
    ...(storage ? [`${mebibytes(storage)} of ephemeral-storage`] : []),
    ...more,
  ];
  return `${parts.slice(0, -1).join(', ')} and ${parts.at(-1) ?? ''}`;
}

function combine(a: Resources, b: Resources, how: (a: number, b: number) => number): Record<string, number> {
  const names = Object.keys({ ...a.other, ...b.other });
  return Object.fromEntries(names.map((name) => [name, how(a.other?.[name] ?? 0, b.other?.[name] ?? 0)]));
}
