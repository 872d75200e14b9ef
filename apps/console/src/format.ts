const figure = new Intl.NumberFormat('en', {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: 'morePrecision',
});

export function number(value: number): string {
  return figure.format(value);
}

export function counted(count: number, noun: string): string {
  return `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function bytes(value: number): string {
  if (value < 2 ** 20) return value === 0 ? '0' : `${Math.ceil(value / 2 ** 10)} KiB`;
  return value < 2 ** 30 ? `${number(value / 2 ** 20)} MiB` : `${number(value / 2 ** 30)} GiB`;
}

export function span(ms: number): string {
  const units = [
    [86_400_000, 'd', 2],
    [3_600_000, 'h', 1],
    [60_000, 'min', 1],
  ] as const;
  const [length, unit] = units.find(([each, , least]) => ms >= each * least) ?? [1_000, 's'];
  return `${Number((Math.max(0, ms) / length).toFixed(ms / length < 10 ? 1 : 0))} ${unit}`;
}

/** With the day, it also has the year unless that is the present one. */
export function clock(time: number, withDay = false): string {
  const date = new Date(time);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : 'numeric';
  const day: Intl.DateTimeFormatOptions = withDay
    ? { year, month: 'short', day: 'numeric' }
    : { second: '2-digit' };
  return date.toLocaleString([], { hour: '2-digit', minute: '2-digit', hourCycle: 'h23', ...day });
}

export function outOf(used: number, limit: number | undefined): string {
  return limit === undefined ? number(used) : `${number(used)} of ${number(limit)}`;
}

/** Rewrites the timestamps in a service's message as the browser's local time. */
export function withLocalTimes(message: string): string {
  return message.replace(/(?<=^| )\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z/g, (time) =>
    Number.isNaN(Date.parse(time)) ? time : clock(Date.parse(time), true),
  );
}
