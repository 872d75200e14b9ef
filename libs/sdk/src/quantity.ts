// A resource request can't be negative, so a minus sign is accepted only before a zero.
const QUANTITY =
  /^(?:\+|-(?![0.]*[1-9]))?(?=\.?\d)(\d*)(?:\.(\d*))?(?:([KMGTPE]i)|([numkMGTPE])|[eE](-\d+|\+?0*\d{1,2}))?$/;
const DECIMAL: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const BINARY_UNITS = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi'];
const MAX_LENGTH = 64;
const MAX_MEMOIZED = 10_000;
const MILLIS = new Map<Quantity, number>();
const UNITS = new Map<Quantity, number>();

export type Quantity = string | number;

export const MEBIBYTE = 2 ** 20;

export function isQuantity(quantity: Quantity): boolean {
  return match(quantity) !== null;
}

/** Converts to thousandths, such as millicores, rounding up as the scheduler does. */
export function toMillis(quantity: Quantity): number {
  return memoized(MILLIS, quantity, 3);
}

/** Whole units, such as bytes, rounded up as the scheduler does. */
export function toUnits(quantity: Quantity): number {
  return memoized(UNITS, quantity, 0);
}

/** Caches results, because a cluster's pods repeat a few quantities and exact arithmetic is slow. */
function memoized(known: Map<Quantity, number>, quantity: Quantity, digits: number): number {
  let value = known.get(quantity);
  if (value !== undefined) return value;
  if (known.size >= MAX_MEMOIZED) known.clear();
  known.set(quantity, (value = scaled(quantity, digits)));
  return value;
}

function match(quantity: Quantity): RegExpExecArray | null {
  const text = String(quantity);
  return text.length > MAX_LENGTH ? null : QUANTITY.exec(text);
}

function scaled(quantity: Quantity, digits: number): number {
  const parts = match(quantity);
  if (!parts) throw new RangeError(`${JSON.stringify(quantity)} is not a quantity, such as 500m, 2 or 4Gi`);
  const [, whole = '', fraction = '', binary, decimal, exponent] = parts;
  const shift = binary ? 10 * ('KMGTPE'.indexOf(binary.charAt(0)) + 1) : 0;
  const mantissa = BigInt(whole + fraction) << BigInt(shift);
  const power = digits - fraction.length + (DECIMAL[decimal ?? ''] ?? Number(exponent ?? 0));
  if (power >= 0) return Number(mantissa * 10n ** BigInt(power));
  // The mantissa is below 10 ** MAX_LENGTH, so a larger divisor would round up to the same result.
  const divisor = 10n ** BigInt(Math.min(-power, MAX_LENGTH));
  return Number((mantissa + divisor - 1n) / divisor);
}

/** As a Kubernetes quantity with at most one decimal, such as 1.5Gi. */
export function formatBytes(bytes: number): string;
export function formatBytes(bytes: number | undefined): string | undefined;
export function formatBytes(bytes: number | undefined): string | undefined {
  if (bytes === undefined) return undefined;
  const inUnit = (power: number): number => Number((bytes / 1_024 ** power).toFixed(1));
  let power = 0;
  while (power < BINARY_UNITS.length - 1 && inUnit(power) >= 1_024) power++;
  return `${inUnit(power)}${BINARY_UNITS[power] ?? ''}`;
}
