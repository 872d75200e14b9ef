import damerauLevenshtein from 'damerau-levenshtein';

/** Suggests the known word that is within one or two typing errors of `word`. Empty if there is none. */
export function didYouMean(word: string, known: string[]): string {
  const limit = word.length < 5 ? 1 : 2;
  const [nearest] = known
    .filter((each) => Math.abs(each.length - word.length) <= limit)
    .map((each) => ({ each, edits: damerauLevenshtein(word, each).steps }))
    .filter(({ edits }) => edits > 0 && edits <= limit)
    .sort((a, b) => a.edits - b.edits);
  return nearest ? `\n(Did you mean ${nearest.each}?)` : '';
}
