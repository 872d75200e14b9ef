import { DURABLE } from '@ebbtide/sdk';
import { getOrCreate } from '../collections';
import type { Item } from '../pods/items';
import { fits, minus, NOTHING, plus, totalOf, type Resources } from '../pods/resources';

/** Pods of about one size, the largest first. They are taken from either end. */
interface Cell {
  items: Item[];
  from: number;
  to: number;
}

/** The pods chosen to fill a node. They stay in the pool until `take` is called. */
export interface Filling {
  items: Item[];
  load: Resources;
  picks: { cell: Cell; largest: boolean }[];
}

const CELLS_PER_DOUBLING = 2;

/** Unconstrained pods, bucketed by size, so that the time to choose the next one does not grow with their number. */
export class Pool {
  total: Resources;
  private cells: Cell[];

  /** `items` must be sorted largest first. */
  constructor(items: readonly Item[]) {
    const step = (amount: number): number => Math.round(Math.log2(amount + 1) * CELLS_PER_DOUBLING) & 127;
    const cells = new Map<number | string, Item[]>();
    this.total = totalOf(items);
    const volumesMatter = this.total.volumes > DURABLE.perNode;
    for (const item of items) {
      const { cpu, memory, storage, other } = item.need;
      const volumes = volumesMatter ? item.need.volumes : 0;
      const key = step(cpu) | (step(memory) << 7) | ((step(storage) >> 2) << 14) | (volumes << 19);
      getOrCreate(cells, other ? `${key} ${JSON.stringify(other)}` : key, () => []).push(item);
    }
    this.cells = [...cells.values()].map((own) => ({ items: own, from: 0, to: own.length }));
  }

  get isEmpty(): boolean {
    return this.cells.length === 0;
  }

  /** One of the largest that are left. */
  get first(): Item | undefined {
    return this.cells[0]?.items[this.cells[0].from];
  }

  /**
   * Fills a node, each time with the pod whose requests are most nearly proportional to the free resources, so that all
   * resources run out together. Larger pods are preferred, to leave the small ones for the gaps.
   */
  fill(room: Resources, whole: Resources, startWithFirst: boolean): Filling {
    const filling: Filling = { items: [], load: NOTHING, picks: [] };
    const { total } = this;
    // Each resource is weighted by how scarce it is for the pods in the pool.
    const pressure = Math.max(
      total.cpu / whole.cpu || 0,
      total.memory / whole.memory || 0,
      total.pods / whole.pods,
    );
    const perCpu = weigh(total.cpu, whole.cpu, pressure);
    const perByte = weigh(total.memory, whole.memory, pressure);
    const perPod = weigh(total.pods, whole.pods, pressure);
    // The limit on a node's durable volumes affects the choice only if it would be reached before any other.
    const perVolume = total.volumes / whole.volumes > Math.max(1, pressure) ? 1 / whole.volumes : 0;
    let open = startWithFirst ? this.cells.slice(0, 1) : this.cells;
    for (let left = room; ;) {
      const cpuLeft = left.cpu * perCpu;
      const memoryLeft = left.memory * perByte;
      const podsLeft = left.pods * perPod;
      const volumesLeft = left.volumes * perVolume;
      const fitting: Cell[] = [];
      let best: Cell | undefined;
      let bestItem: Item | undefined;
      let bestScore = -1;
      for (const cell of open) {
        if (cell.from === cell.to) continue;
        let item = cell.items[cell.from] as Item;
        if (!fits(item.need, left) && !fits((item = cell.items[cell.to - 1] as Item).need, left)) continue;
        fitting.push(cell);
        const cpu = item.need.cpu * perCpu;
        const memory = item.need.memory * perByte;
        const volumes = item.need.volumes * perVolume;
        const along = cpu * cpuLeft + memory * memoryLeft + perPod * podsLeft + volumes * volumesLeft;
        const length = Math.sqrt(cpu * cpu + memory * memory + perPod * perPod + volumes * volumes) + 1e-12;
        const score = (along / length) * Math.sqrt(Math.sqrt(Math.sqrt(length)));
        if (score <= bestScore) continue;
        best = cell;
        bestItem = item;
        bestScore = score;
      }
      if (!best || !bestItem) break;
      const largest = bestItem === best.items[best.from];
      move(best, largest, 1);
      filling.picks.push({ cell: best, largest });
      filling.items.push(bestItem);
      filling.load = plus(filling.load, bestItem.need);
      left = minus(left, bestItem.need);
      open = startWithFirst && filling.items.length === 1 ? this.cells : fitting;
    }
    for (const { cell, largest } of filling.picks) move(cell, largest, -1);
    return filling;
  }

  take({ picks, load }: Filling): void {
    for (const { cell, largest } of picks) move(cell, largest, 1);
    this.total = minus(this.total, load);
    if (picks.some(({ cell }) => cell.from === cell.to))
      this.cells = this.cells.filter(({ from, to }) => from < to);
  }

  /** Another pool, as this one would be after taking the filling. */
  without({ picks, load }: Filling): Pool {
    for (const { cell, largest } of picks) move(cell, largest, 1);
    const cells = this.cells.filter(({ from, to }) => from < to).map((cell) => ({ ...cell }));
    for (const { cell, largest } of picks) move(cell, largest, -1);
    return Object.assign(new Pool([]), { cells, total: minus(this.total, load) });
  }

  rest(): Item[] {
    return this.cells.flatMap(({ items, from, to }) => items.slice(from, to));
  }
}

function weigh(wanted: number, had: number, pressure: number): number {
  return had > 0 ? Math.min(1, (2 * wanted) / had / pressure) ** 2 / had : 0;
}

function move(cell: Cell, largest: boolean, by: number): void {
  if (largest) cell.from += by;
  else cell.to -= by;
}
