// Parses CronJob schedules as the CronJob controller does. The cron libraries differ from it when both the day of the
// month and the weekday are given, and in the hours that daylight saving time skips or repeats.

const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;
/** The CronJob controller looks at most five years ahead. */
const HORIZON_DAYS = 5 * 366;
const NICKNAMES: Record<string, string> = {
  '@yearly': '0 0 1 1 *',
  '@annually': '0 0 1 1 *',
  '@monthly': '0 0 1 * *',
  '@weekly': '0 0 * * 0',
  '@daily': '0 0 * * *',
  '@midnight': '0 0 * * *',
  '@hourly': '0 * * * *',
};
const MONTHS = ['', 'jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const WEEKDAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'];

interface Field {
  values: Set<number>;
  isAny: boolean;
}

/** The schedule's first time after `after`, or undefined if there is none. Throws for an invalid schedule or time zone. */
export function nextTime(schedule: string, timeZone: string, after: number): number | undefined {
  const parts = ((schedule.startsWith('@') && NICKNAMES[schedule]) || schedule).trim().split(/\s+/);
  if (parts.length !== 5) throw new Error('A schedule must have five fields.');
  const read = (index: number, min: number, max: number, names: string[] = []): Field =>
    readField(parts[index] ?? '', min, max, names);
  const [minutes, hours, days] = [read(0, 0, 59), read(1, 0, 23), read(2, 1, 31)];
  const [months, weekdays] = [read(3, 1, 12, MONTHS), read(4, 0, 6, WEEKDAYS)];
  const isDay = (wall: Date): boolean => {
    const [day, weekday] = [days.values.has(wall.getUTCDate()), weekdays.values.has(wall.getUTCDay())];
    return (
      months.values.has(wall.getUTCMonth() + 1) &&
      (days.isAny || weekdays.isAny ? day && weekday : day || weekday)
    );
  };
  const offsetAt = offsetsOf(timeZone);

  // Iterate over local days, starting with yesterday, since the end of daylight saving time can cross midnight.
  const today = Math.floor((after + offsetAt(after)) / DAY_MS);
  let best: number | undefined;
  for (let day = today - 1; day < today + HORIZON_DAYS && (day - 1) * DAY_MS < (best ?? Infinity); day++) {
    if (!isDay(new Date(day * DAY_MS))) continue;
    const offsets = new Set([offsetAt((day - 1) * DAY_MS), offsetAt((day + 2) * DAY_MS)]);
    const walls = [...hours.values].flatMap((hour) =>
      [...minutes.values].map((minute) => day * DAY_MS + (hour * 60 + minute) * MINUTE_MS),
    );
    for (const offset of offsets) {
      const time = walls
        .map((wall) => wall - offset)
        .find((each) => each > after && offsetAt(each) === offset);
      if (time !== undefined && time < (best ?? Infinity)) best = time;
    }
  }
  return best;
}

function readField(text: string, min: number, max: number, names: string[]): Field {
  const number = (word: string): number =>
    /^\+?\d+$/.test(word) ? Number(word) : word ? names.indexOf(word.toLowerCase()) : -1;
  const values: number[] = [];
  let isAny = false;
  for (const item of text.split(',').filter(Boolean)) {
    const [range = '', stride] = item.split('/');
    const [low = '', high] = range.split('-');
    const star = low === '*' || low === '?';
    const step = stride === undefined ? 1 : Number(stride);
    const first = star ? min : number(low);
    const last = star ? max : high !== undefined ? number(high) : stride === undefined ? first : max;
    if (!(min <= first && first <= last && last <= max && Number.isInteger(step) && step >= 1))
      throw new Error(`A schedule has a field that must hold values from ${min} to ${max}.`);
    isAny ||= star && step === 1;
    for (let value = first; value <= last; value += step) values.push(value);
  }
  return { values: new Set(values.sort((a, b) => a - b)), isAny };
}

/** How far a zone's wall clock is ahead of UTC at a time. */
function offsetsOf(timeZone: string): (time: number) => number {
  const format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  return (time) => {
    const [, sign = '+', hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(format.format(time)) ?? [];
    return Number(`${sign}1`) * (Number(hours) * 60 + Number(minutes)) * MINUTE_MS;
  };
}
