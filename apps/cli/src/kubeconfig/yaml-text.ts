import { isDeepStrictEqual } from 'node:util';
import { parseYaml, YAML_1_1 } from '@ebbtide/files';
import { dump } from 'js-yaml';
import { childOf, parseSpans, type Node } from './yaml-spans';

export type Path = (string | number)[];
export type Fields = Record<string, unknown>;

type Span = [start: number, end: number];

/**
 * A YAML or JSON text whose top is a map, changed by splicing so that every other byte stays. Each change
 * is read back, and refused unless it is the only one. No error quotes the text, which holds secrets.
 */
export class YamlText {
  readonly value: Fields;
  private readonly root: Node;

  constructor(readonly text: string) {
    const value = firstDocument(text) ?? {};
    if (!isFields(value)) throw new Error('it is not a map of keys, as a kubeconfig is');
    this.value = value;
    this.root = parseSpans(text);
  }

  /** Sets a key of the map at `path`. If the key exists, its value must be a scalar or an empty list. */
  set(path: Path, key: string, value: unknown): YamlText {
    const map = path.reduce(childOf, this.root);
    const present = childOf(map, key);
    let text: string | undefined;
    if (map?.kind !== 'map') text = path.length === 0 ? this.begin({ [key]: value }) : undefined;
    else if (present) text = this.replace(map, present, value);
    else if (map.flow) text = this.addToFlow(map, `${JSON.stringify(key)}: ${JSON.stringify(value)}`);
    else text = this.addToBlock(map, { [key]: value });
    return this.verified(text, (copy) => ((valueAt(copy, path) as Fields)[key] = value));
  }

  /** Adds an item to the list under a top-level key, which may be empty, null or absent. */
  append(key: string, item: object): YamlText {
    const list = childOf(this.root, key);
    if (list?.kind !== 'list' || /^\[\s*\]$/.test(this.text.slice(list.start, list.end))) {
      const present = this.value[key];
      return this.set([], key, [...(Array.isArray(present) ? (present as unknown[]) : []), item]);
    }
    const text = list.flow ? this.addToFlow(list, JSON.stringify(item)) : this.addToBlock(list, [item]);
    return this.verified(text, (copy) => (copy[key] as unknown[]).push(item));
  }

  /** Writes the first fields into a text that is empty, or has only comments. */
  private begin(fields: Fields): string {
    const { start, end } = this.root;
    return this.addLines(splice(this.text, [start, end], ''), start, fields, 0);
  }

  private replace(map: Node, { start, end }: Node, value: unknown): string {
    if (map.flow || typeof value !== 'object') {
      const before = this.text[start - 1] === ':' && !map.flow ? ' ' : '';
      const after = this.text[end] === '#' ? ' ' : '';
      return splice(this.text, [start, end], before + JSON.stringify(value) + after);
    }
    const from = this.text.slice(0, start).trimEnd().endsWith(':')
      ? this.text.lastIndexOf(':', start - 1) + 1
      : start;
    const text = splice(this.text, [this.text[end] === '#' ? start : from, end], '');
    return this.addLines(text, from, value, this.columnOf(map));
  }

  private addToFlow(collection: Node, source: string): string {
    const { kind, children, start: opening } = collection;
    const [start, end] = [children.at(kind === 'map' ? -2 : -1)?.start, children.at(-1)?.end ?? opening + 1];
    if (start === undefined) return splice(this.text, [end, end], source);
    const lineStart = this.text.lastIndexOf('\n', start) + 1;
    const indent = this.text.slice(lineStart, start);
    return splice(this.text, [end, end], `,${indent.trim() === '' ? this.eol + indent : ' '}${source}`);
  }

  private addToBlock(collection: Node, value: object): string {
    return this.addLines(this.text, collection.end, value, this.columnOf(collection));
  }

  /** Writes a value in block style, at the first start of a line from `offset` on. */
  private addLines(text: string, offset: number, value: unknown, column: number): string {
    const at = offset === 0 ? 0 : text.indexOf('\n', offset - 1) + 1 || text.length;
    // Quoted, because a name such as `no` or `0o17` is not a string to every reader.
    const options = {
      lineWidth: -1,
      seqNoIndent: true,
      noRefs: true,
      forceQuotes: true,
      quoteStyle: 'double',
    } as const;
    const lines = dump(plainCopy({ value })['value'], options).trimEnd().split('\n');
    const opening = at === 0 || text[at - 1] === '\n' ? '' : this.eol;
    const indented = lines.map((line) => ' '.repeat(column) + line + this.eol);
    return splice(text, [at, at], opening + indented.join(''));
  }

  private verified(text: string | undefined, change: (copy: Fields) => void): YamlText {
    try {
      // The JSON copy expands aliases, so an edit that also changes an alias's value fails the comparison.
      const expected = plainCopy(this.value);
      change(expected);
      const next = new YamlText(text ?? this.text);
      if (isDeepStrictEqual(plainCopy(next.value), plainCopy(expected))) return next;
    } catch {
      // A text that no longer parses is refused in the same way as one that has the wrong value.
    }
    throw new Error("its anchors or its layout don't allow a change that leaves the rest as it is");
  }

  private columnOf({ start }: Node): number {
    return /^ */.exec(this.text.slice(this.text.lastIndexOf('\n', start) + 1, start))?.[0].length ?? 0;
  }

  private get eol(): string {
    return this.text.includes('\r\n') ? '\r\n' : '\n';
  }
}

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** kubectl reads YAML 1.1, and only the first document. */
function firstDocument(text: string): unknown {
  try {
    return parseYaml(text, YAML_1_1)[0];
  } catch (cause) {
    throw new Error(`it is not valid YAML or JSON (${(cause as Error).message})`, { cause });
  }
}

function valueAt(value: unknown, path: Path): unknown {
  return path.reduce((parent, key) => (parent as Fields)[key], value);
}

function plainCopy(value: Fields): Fields {
  return JSON.parse(JSON.stringify(value)) as Fields;
}

function splice(text: string, [start, end]: Span, insertion: string): string {
  return text.slice(0, start) + insertion + text.slice(end);
}
