import { expect, it } from '@jest/globals';
import { retained, type ListedBackup } from './retention';

const DAY_MS = 86_400_000;
const KEEP = { count: 7, bytes: Infinity, volumeBytes: 100, windowMs: 6 * DAY_MS };

/** The days whose backups are kept after each day's backup, newest first. A chunk's id ends with its size. */
function keptEachDay(chunksOn: (day: number) => string[]): number[][] {
  const sizes = new Map<string, number>();
  let backups: ListedBackup[] = [];
  return Array.from({ length: 40 }, (_, day) => {
    const [takenAt, chunks] = [new Date(day * DAY_MS).toISOString(), chunksOn(day)];
    for (const id of chunks) sizes.set(id, Number(id.split(' ').at(-1)));
    backups = retained(
      [{ name: `${day}`, reason: 'scheduled', takenAt, bytes: 1, chunks }, ...backups],
      KEEP,
      sizes,
    );
    return backups.map(({ name }) => Number(name));
  });
}

it('keeps the newest by count while their chunks fit, and counts a shared chunk once', () => {
  expect(keptEachDay((day) => ['shared 80', `${day} 20`])[20]).toEqual([20, 19, 18, 17, 16, 15, 14]);
});

it('keeps the last backup from before a volume was filled with noise for the whole window', () => {
  const kept = keptEachDay((day) => (day <= 10 ? ['data 50', `${day} 5`] : [`${day} 101`]));
  for (let day = 10; day <= 16; day++) expect(kept[day]).toContain(10);
  expect(kept[39]).not.toContain(10);
});

it('reaches back one to two windows with three backups when each alone passes the limit', () => {
  for (const [day, kept] of keptEachDay((day) => [`${day} 101`]).entries()) {
    expect(kept.length).toBeLessThanOrEqual(3);
    expect(day - Math.min(...kept)).toBeGreaterThanOrEqual(Math.min(day, 6));
    expect(day - Math.min(...kept)).toBeLessThanOrEqual(12);
  }
});
