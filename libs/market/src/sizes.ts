/** Mebibytes in a size such as `4G` or `1536M`, or undefined. Units are binary, and a bare number is MiB. */
export function parseSize(size: string): number | undefined {
  const [, amount, unit = 'M'] = /^(\d{1,12})(?:([KMGT])I?B?)?$/.exec(size.toUpperCase()) ?? [];
  return amount === undefined ? undefined : Math.ceil(Number(amount) * 1_024 ** ('KMGT'.indexOf(unit) - 1));
}

/** Rounds up, because the market accepts only whole numbers. */
export function formatSize(bytes: number): string {
  const mebibytes = Math.ceil(bytes / 2 ** 20);
  return mebibytes % 1_024 === 0 ? `${mebibytes / 1_024}G` : `${mebibytes}M`;
}
