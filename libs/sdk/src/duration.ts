import parse from 'parse-duration';

/** Not a RegExp literal: the build would escape `µ` in one, which the API server can't parse in a CRD's pattern. */
const PART = '(\\d+(?:\\.\\d*)?|\\.\\d+)(ns|us|µs|μs|ms|s|m|h|d)';
const MAX_MS = 8_760 * 3_600_000;

export const DURATION_PATTERN = `^(0|(${PART})+)$`;
const DURATION = new RegExp(DURATION_PATTERN);
export const DURATION_MAX_LENGTH = 32;
export const DURATION_HINT = 'a duration from 0 to 8760h, such as 90s, 1h30m, 30d or 500ms';

/** Parses a Go duration into milliseconds, also accepting `d` for days. Undefined if invalid or out of range. */
export function parseDuration(text: string): number | undefined {
  if (text.length > DURATION_MAX_LENGTH || !DURATION.test(text)) return undefined;
  // The library knows the micro sign, but not the Greek letter that Go also accepts.
  const ms = Number(parse(text.replaceAll('μ', 'u')));
  // Rounded to the nanosecond. Otherwise floating-point error would make 1.1h a fractional number of milliseconds.
  return ms <= MAX_MS ? Math.round(ms * 1e6) / 1e6 : undefined;
}

export const LIFETIME_HINT = 'a duration from 1m to 8760h, such as 24h';

/** Parses a node lifetime, which must be long enough for a replacement node to boot. */
export function parseLifetime(text: string): number | undefined {
  const ms = parseDuration(text);
  return ms !== undefined && ms >= 60_000 ? ms : undefined;
}

export const SLEEP_AFTER_HINT = 'a duration from 1s to 8760h, such as 10m, or never';

/** Infinity for `never`. */
export function parseSleepAfter(text: string): number | undefined {
  const ms = text === 'never' ? Infinity : parseDuration(text);
  return ms !== undefined && ms >= 1_000 ? ms : undefined;
}

/** Writes milliseconds as a duration such as `1h30m`, and Infinity as `never`. */
export function formatDuration(ms: number): string {
  if (ms === Infinity) return 'never';
  const parts = {
    h: Math.floor(ms / 3_600_000),
    m: Math.floor(ms / 60_000) % 60,
    s: Math.floor(ms / 1_000) % 60,
    ms: Number((ms % 1_000).toFixed(6)),
  };
  const written = Object.entries(parts).map(([unit, count]) => (count > 0 ? `${count}${unit}` : ''));
  return written.join('') || '0';
}

/** The largest whole unit, as `kubectl get` shows an age. */
export function formatAge(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1_000));
  if (seconds < 120) return `${seconds}s`;
  if (seconds < 7_200) return `${Math.floor(seconds / 60)}m`;
  if (seconds < 172_800) return `${Math.floor(seconds / 3_600)}h`;
  return `${Math.floor(seconds / 86_400)}d`;
}
