interface Entry<T> {
  item: T;
  turn: number;
}

/** A binary heap: the earliest first, and those of one time in the order in which they came. */
export class Agenda<T extends { at: number }> {
  private readonly entries: Entry<T>[] = [];
  private turns = 0;

  add(item: T): T {
    const { entries } = this;
    const entry = { item, turn: this.turns++ };
    let at = entries.length;
    for (let parent = (at - 1) >> 1; at > 0 && precedes(entry, entries[parent]!); parent = (at - 1) >> 1) {
      entries[at] = entries[parent]!;
      at = parent;
    }
    entries[at] = entry;
    return item;
  }

  take(): T | undefined {
    const { entries } = this;
    const [first, last] = [entries[0], entries.pop()];
    if (!last || first === last) return last?.item;
    let at = 0;
    for (let child = 1; child < entries.length; child = 2 * at + 1) {
      if (child + 1 < entries.length && precedes(entries[child + 1]!, entries[child]!)) child++;
      if (precedes(last, entries[child]!)) break;
      entries[at] = entries[child]!;
      at = child;
    }
    entries[at] = last;
    return first!.item;
  }
}

function precedes(a: Entry<{ at: number }>, b: Entry<{ at: number }>): boolean {
  return (a.item.at - b.item.at || a.turn - b.turn) < 0;
}
