import { MEBIBYTE } from '@ebbtide/sdk';
import * as yaml from 'js-yaml';
import { MAX_DEPTH, MAX_STRING_PIECES, pastLimit, tooDeep, type Budget } from './limits';
import { placeOf, type Located, type Path } from './place';
import type { Source } from './sources';
import { fieldAround, repeatedKind, yamlOffset } from './yaml-offsets';

/**
 * Fractions and booleans stay as they were written, since only the field's type decides what `1.10` or `no` means.
 * Other tags are ignored, as kubectl ignores them.
 */
const SCHEMA = yaml.FAILSAFE_SCHEMA.withTags(
  yaml.nullCoreTag,
  yaml.intYaml11Tag,
  yaml.mergeTag,
  [yaml.strTag, yaml.seqTag, yaml.mapTag].map((tag) => ({ ...tag, tagName: '', matchByTagPrefix: true })),
);
/** For the limit on aliases, this many characters of a string count as one value. */
const CHARACTERS_A_VALUE = 64;
const LINE_BREAK = /\r\n?|\n/;
const PIECE_ENDS: Partial<Record<number, RegExp>> = {
  [yaml.SCALAR_STYLE.SINGLE_QUOTED]: /\r\n?|\n|''/,
  [yaml.SCALAR_STYLE.DOUBLE_QUOTED]: /\r\n?|\n|\\./,
};

/** What a key that a YAML mapping repeats means. */
export type RepeatedKeys = 'last' | 'error';

export function readYaml(
  source: Source,
  start: number,
  end: number,
  budget: Budget,
  repeatedKeys: RepeatedKeys,
): Located[] {
  const text = source.text.slice(start, end);
  const parse = (): yaml.Event[] => yaml.parseEvents(text, { maxDepth: MAX_DEPTH });
  let events: yaml.Event[];
  let values: unknown[];
  try {
    events = parse();
    keepLongStringsAsWritten(events);
    const excess = stringPastLimit(text, events);
    if (excess !== undefined)
      throw pastLimit(
        placeOf(source, start + excess),
        MAX_STRING_PIECES,
        'lines and escapes in the strings of one YAML document',
      );
    // Helm charts often repeat a key. With `json`, the later value wins, as it does in Helm.
    values = yaml.constructFromEvents(events, {
      source: text,
      schema: SCHEMA,
      json: repeatedKeys === 'last',
      maxTotalMergeKeys: budget.left('aliased'),
    });
  } catch (cause) {
    if (!(cause instanceof yaml.YAMLException)) throw cause;
    const at = Math.min(cause.mark?.position ?? 0, text.trimEnd().length);
    const where = placeOf(source, start + at, fieldAround(text, at));
    if (cause.reason.includes('maxDepth')) throw tooDeep(where);
    if (cause.reason.includes('maxTotalMergeKeys')) budget.spend('aliased', Infinity, () => where);
    throw new Error(`${where}: this is not valid YAML or JSON: ${cause.reason.slice(0, 200)}.${hint(text)}`, {
      cause,
    });
  }
  const repeated = repeatedKind(text, events);
  if (repeated !== undefined)
    throw new Error(
      `${placeOf(source, start + repeated, ['kind'])}: this is a second kind in one document. Put --- between objects.`,
    );

  const documents = values.map((value, index) => ({
    value,
    where: (path: Path = []) => placeOf(source, start + yamlOffset(text, parse(), index, path), path),
  }));
  if (events.some(({ type }) => type === yaml.EVENT_ID.ALIAS)) {
    const where = (): string => documents[0]?.where() ?? source.name;
    const written = events.length + text.length / CHARACTERS_A_VALUE;
    budget.spend('aliased', Math.max(0, expandedSize(values, new Map(), 0, where) - written), where);
  }
  return documents;
}

/** Leaves strings over 1 MiB undecoded. No field that affects a plan can hold one, and decoding it may take gigabytes. */
function keepLongStringsAsWritten(events: yaml.Event[]): void {
  for (const event of events)
    if (event.type === yaml.EVENT_ID.SCALAR && event.valueEnd - event.valueStart > MEBIBYTE)
      event.fast = true;
}

/** The offset of the string at which a document exceeds MAX_STRING_PIECES, found before any string is allocated. */
function stringPastLimit(text: string, events: yaml.Event[]): number | undefined {
  if (text.length <= MAX_STRING_PIECES) return undefined;
  let pieces = 0;
  for (const event of events) {
    if (event.type !== yaml.EVENT_ID.SCALAR || event.fast) continue;
    const written = text.slice(event.valueStart, event.valueEnd);
    const pieceEnd = new RegExp(PIECE_ENDS[event.style] ?? LINE_BREAK, 'g');
    while (pieceEnd.test(written)) if (++pieces > MAX_STRING_PIECES) return event.valueStart;
  }
  return undefined;
}

/** Aliases share their value, so its size can be known without expanding them. */
function expandedSize(
  value: unknown,
  known: Map<object, number>,
  depth: number,
  where: () => string,
): number {
  if (typeof value === 'string') return 1 + value.length / CHARACTERS_A_VALUE;
  if (typeof value !== 'object' || value === null) return 1;
  if (depth > MAX_DEPTH) throw tooDeep(where());
  let size = known.get(value);
  if (size !== undefined) return size;
  size = 1;
  for (const [key, each] of Object.entries(value))
    size += Math.floor(key.length / CHARACTERS_A_VALUE) + expandedSize(each, known, depth + 1, where);
  known.set(value, size);
  return size;
}

function hint(text: string): string {
  if (/\{\{-? *[.$a-z]/.test(text)) return ' If it is a chart, give what `helm template` prints.';
  if (/^```/m.test(text)) return ' Remove the Markdown fence around it.';
  if (text.includes('\u00A0')) return ' It has no-break spaces: make them plain ones.';
  return text.includes('\0') ? ' If it is UTF-16, save it with a byte-order mark.' : '';
}
