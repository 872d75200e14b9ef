import { isDeepStrictEqual } from 'node:util';
import { isMap, isNode, isScalar, isSeq, parseAllDocuments, stringify } from 'yaml';
import type { Document, Node, YAMLMap, YAMLSeq } from 'yaml';

export type Path = (string | number)[];
export type Fields = Record<string, unknown>;

type Span = [start: number, end: number];

/**
 * A YAML or JSON text whose top is a map, changed by splicing so that every other byte stays. Each change
 * is read back, and refused unless it is the only one. No error quotes the text, which holds secrets.
 */
export class YamlText {
  readonly value: Fields;
  private readonly document?: Document;

  constructor(readonly text: string) {
    // kubectl reads YAML 1.1, and only the first document.
    [this.document] = parseAllDocuments(text, { version: '1.1', prettyErrors: false, logLevel: 'silent' });
    const [fault] = this.document?.errors ?? [];
    if (fault) {
      const line = text.slice(0, fault.pos[0]).split('\n').length;
      throw new Error(
        `line ${line} is not valid YAML or JSON (${fault.code.toLowerCase().replaceAll('_', ' ')})`,
      );
    }
    const value = valueOf(this.document) ?? {};
    if (!isFields(value)) throw new Error('it is not a map of keys, as a kubeconfig is');
    this.value = value;
  }

  /** Gives a key of the map at `path` a value, in place of a scalar or an empty list. */
  set(path: Path, key: string, value: unknown): YamlText {
    const map = this.document?.getIn(path, true);
    const present = isMap(map) ? map.get(key, true) : undefined;
    let text: string | undefined;
    if (!isMap(map)) text = path.length === 0 ? this.begin(map, { [key]: value }) : undefined;
    else if (isNode(present)) text = this.replace(map, present, value);
    else if (map.flow) text = this.addToFlow(map, `${JSON.stringify(key)}: ${JSON.stringify(value)}`);
    else text = this.addToBlock(map, { [key]: value });
    return this.verified(text, (copy) => ((valueAt(copy, path) as Fields)[key] = value));
  }

  /** Adds an item to the list under a key of the top, which may be empty, null or absent. */
  append(key: string, item: object): YamlText {
    const list = this.document?.get(key, true);
    if (!isSeq(list) || /^\[\s*\]$/.test(this.text.slice(...spanOf(list)))) {
      const present = this.value[key];
      return this.set([], key, [...(Array.isArray(present) ? (present as unknown[]) : []), item]);
    }
    const text = list.flow ? this.addToFlow(list, JSON.stringify(item)) : this.addToBlock(list, [item]);
    return this.verified(text, (copy) => (copy[key] as unknown[]).push(item));
  }

  /** For a text with no content yet, which may have comments. */
  private begin(empty: unknown, fields: Fields): string {
    const [start, end] = isScalar(empty) ? spanOf(empty) : [this.text.length, this.text.length];
    return this.addLines(splice(this.text, [start, end], ''), start, fields, 0);
  }

  private replace(map: YAMLMap, present: Node, value: unknown): string {
    const [start, end] = spanOf(present);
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

  private addToFlow(collection: YAMLMap | YAMLSeq, source: string): string {
    const last = collection.items.at(-1) as Node | { key: Node; value: Node | null } | undefined;
    if (!last) return splice(this.text, [spanOf(collection)[0] + 1, spanOf(collection)[0] + 1], source);
    const [first, final] = isNode(last) ? [last, last] : [last.key, last.value ?? last.key];
    const [start, end] = [spanOf(first)[0], spanOf(final)[1]];
    const lineStart = this.text.lastIndexOf('\n', start) + 1;
    const indent = this.text.slice(lineStart, start);
    return splice(this.text, [end, end], `,${indent.trim() === '' ? this.eol + indent : ' '}${source}`);
  }

  private addToBlock(collection: YAMLMap | YAMLSeq, value: object): string {
    return this.addLines(this.text, spanOf(collection)[1], value, this.columnOf(collection));
  }

  /** Writes a value in block style, at the first start of a line from `offset` on. */
  private addLines(text: string, offset: number, value: unknown, column: number): string {
    const at = offset === 0 ? 0 : text.indexOf('\n', offset - 1) + 1 || text.length;
    // Quoted, because a name such as `no` or `0o17` is not a string to every reader.
    const options = {
      lineWidth: 0,
      indentSeq: false,
      defaultStringType: 'QUOTE_DOUBLE',
      defaultKeyType: 'PLAIN',
    } as const;
    const lines = stringify(value, options).trimEnd().split('\n');
    const opening = at === 0 || text[at - 1] === '\n' ? '' : this.eol;
    return splice(
      text,
      [at, at],
      opening + lines.map((line) => ' '.repeat(column) + line + this.eol).join(''),
    );
  }

  private verified(text: string | undefined, change: (copy: Fields) => void): YamlText {
    try {
      // Through JSON, so that a change to what an alias shares shows as two.
      const expected = plainCopy(this.value);
      change(expected);
      const next = new YamlText(text ?? this.text);
      if (isDeepStrictEqual(plainCopy(next.value), plainCopy(expected))) return next;
    } catch {
      // The same as a wrong result.
    }
    throw new Error("its anchors or its layout don't allow a change that leaves the rest as it is");
  }

  private columnOf(node: Node): number {
    const [start] = spanOf(node);
    return /^ */.exec(this.text.slice(this.text.lastIndexOf('\n', start) + 1, start))?.[0].length ?? 0;
  }

  private get eol(): string {
    return this.text.includes('\r\n') ? '\r\n' : '\n';
  }
}

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function valueOf(document: Document | undefined): unknown {
  try {
    return document?.toJS();
  } catch {
    throw new Error('it has an alias that leads nowhere, or too many aliases');
  }
}

function valueAt(value: unknown, path: Path): unknown {
  return path.reduce((parent, key) => (parent as Fields)[key], value);
}

function plainCopy(value: Fields): Fields {
  return JSON.parse(JSON.stringify(value)) as Fields;
}

function spanOf({ range }: Node): Span {
  return [range?.[0] ?? 0, range?.[1] ?? 0];
}

function splice(text: string, [start, end]: Span, insertion: string): string {
  return text.slice(0, start) + insertion + text.slice(end);
}
