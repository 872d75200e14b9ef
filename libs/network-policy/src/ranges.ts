/** An inclusive range of IPv4 addresses, as numbers. */
export type Range = readonly [first: number, last: number];

export const EVERY_ADDRESS: readonly Range[] = [[0, 2 ** 32 - 1]];

export function numberOf(address: string): number {
  return address.split('.').reduce((sum, part) => sum * 256 + Number(part), 0);
}

export function addressOf(number: number): string {
  return [24, 16, 8, 0].map((shift) => (number >>> shift) & 0xff).join('.');
}

/** The addresses of an `ipBlock`. The network is IPv4, so an IPv6 block has none. */
export function rangesOfBlock(cidr: string, except: readonly string[] = []): Range[] {
  const [block] = rangesOfCidr(cidr);
  if (!block) return [];
  const left: Range[] = [];
  let next = block[0];
  for (const [first, last] of merged(except.flatMap(rangesOfCidr))) {
    left.push([next, Math.min(first - 1, block[1])]);
    next = Math.max(next, last + 1);
  }
  return [...left, [next, block[1]] as const].filter(([first, last]) => first <= last);
}

function rangesOfCidr(cidr: string): Range[] {
  const [, address, bits] = /^(\d+(?:\.\d+){3})\/(\d+)$/.exec(cidr) ?? [];
  if (!address) return [];
  const size = 2 ** (32 - Number(bits));
  const first = Math.floor(numberOf(address) / size) * size;
  return [[first, first + size - 1]];
}

/** The same addresses, in order, as ranges that neither overlap nor touch. */
export function merged(ranges: readonly Range[]): Range[] {
  const result: [number, number][] = [];
  for (const [first, last] of ranges.toSorted((a, b) => a[0] - b[0])) {
    const previous = result.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else result.push([first, last]);
  }
  return result;
}

/** The ranges must be merged. */
export function includes(ranges: readonly Range[], address: number): boolean {
  let [low, high] = [0, ranges.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((ranges[middle]?.[1] ?? 0) < address) low = middle + 1;
    else high = middle;
  }
  return (ranges[low]?.[0] ?? Infinity) <= address;
}
