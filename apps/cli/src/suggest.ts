/** Suggests the known word that is within one or two typing errors of `word`. Empty if there is none. */
export function didYouMean(word: string, known: string[]): string {
  const limit = word.length < 5 ? 1 : 2;
  const [nearest] = known
    .filter((each) => Math.abs(each.length - word.length) <= limit)
    .map((each) => ({ each, slips: distance(word, each) }))
    .filter(({ slips }) => slips > 0 && slips <= limit)
    .sort((a, b) => a.slips - b.slips);
  return nearest ? `\n(Did you mean ${nearest.each}?)` : '';
}

/** A swap of two neighbours counts as one edit. */
function distance(a: string, b: string): number {
  const rows: number[][] = [];
  const at = (i: number, j: number): number => (i < 0 || j < 0 ? Math.max(i, j) + 1 : (rows[i]?.[j] ?? 0));
  for (let i = 0; i < a.length; i++) {
    const row: number[] = (rows[i] = []);
    for (let j = 0; j < b.length; j++) {
      const swap = i > 0 && j > 0 && a[i] === b[j - 1] && a[i - 1] === b[j] ? at(i - 2, j - 2) + 1 : Infinity;
      row[j] = Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, at(i - 1, j - 1) + Number(a[i] !== b[j]), swap);
    }
  }
  return at(a.length - 1, b.length - 1);
}
