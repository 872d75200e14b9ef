import { jsonEnd, jsonOffset } from './json';
import { MAX_SEPARATORS, pastLimit, type Budget } from './limits';
import { placeOf, type Located } from './place';
import type { Source } from './sources';
import { readYaml, type RepeatedKeys } from './yaml';

/** At the start of a line, `---` ends a document whatever is open in it. Directives belong to the next one. */
const BOUNDARY = /(?:^|\n)(?:%[^\n]*\n){0,8}---(?=\s|$)/g;
const JSON_START = /(?:\n?---)?\s*(?=[{[])/y;

/** Parses one document at a time, so that a long stream needs no more memory than what is kept of it. */
export function* documentsOf(
  { name, text }: Source,
  budget: Budget,
  repeatedKeys: RepeatedKeys = 'last',
): Generator<Located> {
  // Concatenated files still have their byte-order marks, now at the start of a line.
  const dropMark = (): string => (budget.spend('documents', 1, () => name), '\n');
  const source = { name, text: text.replaceAll('\n\uFEFF', dropMark) };
  let start = 0;
  for (const { index } of source.text.matchAll(BOUNDARY)) {
    yield* between(source, start, index, budget, repeatedKeys);
    start = index;
  }
  yield* between(source, start, source.text.length, budget, repeatedKeys);
}

/** Parses any number of JSON values, and then YAML. Broken JSON is left to the YAML parser, which reports the line. */
function* between(
  source: Source,
  start: number,
  end: number,
  budget: Budget,
  repeatedKeys: RepeatedKeys,
): Generator<Located> {
  let rest = source.text.slice(start, end);
  const check = (text: string, format: 'JSON' | 'YAML', offset: number): void => {
    budget.spend('documents', 1, () => placeOf(source, offset));
    const limit = MAX_SEPARATORS[format];
    if (text.length > limit && separatorsIn(text) > limit)
      throw pastLimit(placeOf(source, offset), limit, `separators in one ${format} document`);
  };
  for (;;) {
    JSON_START.lastIndex = 0;
    if (!JSON_START.test(rest)) break;
    const lead = JSON_START.lastIndex;
    const offset = end - rest.length + lead;
    const text = rest.slice(lead, jsonEnd(rest, lead));
    check(text, 'JSON', offset);
    const value = tryJson(text);
    if (value === undefined) break;
    yield { value, where: (path = []) => placeOf(source, offset + jsonOffset(text, path), path) };
    rest = rest.slice(lead + text.length);
  }
  if (rest.trim() === '') return;
  check(rest, 'YAML', end - rest.length);
  yield* readYaml(source, end - rest.length, end, budget, repeatedKeys);
}

function tryJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** An upper bound on the number of values, computed before any is allocated. */
function separatorsIn(text: string): number {
  const separator = /[,:[{]|[-?.]\s/g;
  let count = 0;
  while (separator.test(text)) count++;
  return count;
}
