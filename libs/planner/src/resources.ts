/** Thousandths of a core, bytes, and pods. */
export interface Resources {
  cpu: number;
  memory: number;
  pods: number;
}

export const NOTHING: Resources = { cpu: 0, memory: 0, pods: 0 };

export function plus(a: Resources, b: Resources): Resources {
  return { cpu: a.cpu + b.cpu, memory: a.memory + b.memory, pods: a.pods + b.pods };
}

export function minus(a: Resources, b: Resources): Resources {
  return { cpu: a.cpu - b.cpu, memory: a.memory - b.memory, pods: a.pods - b.pods };
}

export function larger(a: Resources, b: Resources): Resources {
  return {
    cpu: Math.max(a.cpu, b.cpu),
    memory: Math.max(a.memory, b.memory),
    pods: Math.max(a.pods, b.pods),
  };
}

export function sum(all: readonly Resources[]): Resources {
  return all.reduce(plus, NOTHING);
}

export function fits(need: Resources, room: Resources): boolean {
  return need.cpu <= room.cpu && need.memory <= room.memory && need.pods <= room.pods;
}

export function describe({ cpu, memory }: Resources): string {
  return `${cpu}m of CPU and ${Math.ceil(memory / 2 ** 20)}Mi of memory`;
}
