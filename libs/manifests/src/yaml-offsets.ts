import { EVENT_ID, getScalarValue, type Event } from 'js-yaml';
import type { Path } from './place';

/** The offset of a field, or of its nearest parent. A value that came through an alias is located at the alias. */
export function yamlOffset(text: string, events: Event[], document: number, path: Path): number {
  let node = (childrenOf(events, -1)[document] ?? 0) + 1;
  let offset = startOf(events[node]);
  for (const step of path) {
    const type = events[node]?.type;
    const isList = type === EVENT_ID.SEQUENCE;
    if (!isList && type !== EVENT_ID.MAPPING) break;
    const found = isList
      ? childrenOf(events, node)[Number(step)]
      : keysNamed(text, events, node, String(step)).at(-1);
    if (found === undefined) break;
    offset = Math.max(offset, startOf(events[found]));
    node = isList ? found : found + 1;
  }
  return Math.max(0, offset);
}

/** The offset of a second `kind` key in one document, which shows that two objects were joined without `---`. */
export function repeatedKind(text: string, events: Event[]): number | undefined {
  const second = events[1]?.type === EVENT_ID.MAPPING ? keysNamed(text, events, 1, 'kind')[1] : undefined;
  return second === undefined ? undefined : startOf(events[second]);
}

/** The keys around a place in text that does not parse, judged by indentation alone. */
export function fieldAround(text: string, offset: number): Path {
  const end = text.indexOf('\n', offset);
  const lines = text.slice(Math.max(0, offset - 100_000), end < 0 ? undefined : end).split('\n');
  const keys: string[] = [];
  let indent = Infinity;
  for (const line of lines.reverse()) {
    const [, lead, key] = /^([\s-]*)"?(\w[\w./-]*)"?:(?:\s|$)/.exec(line) ?? [];
    if (lead === undefined || key === undefined || lead.length >= indent) continue;
    keys.push(key);
    indent = lead.length;
  }
  return keys.reverse();
}

function keysNamed(text: string, events: Event[], mapping: number, name: string): number[] {
  return childrenOf(events, mapping).filter((at, index) => {
    const event = events[at];
    return index % 2 === 0 && event?.type === EVENT_ID.SCALAR && getScalarValue(text, event) === name;
  });
}

function childrenOf(events: Event[], parent: number): number[] {
  const children: number[] = [];
  for (let at = parent + 1, depth = 0; depth >= 0 && at < events.length; at++) {
    const type = events[at]?.type;
    if (type !== EVENT_ID.POP && depth === 0) children.push(at);
    if (type === EVENT_ID.POP) depth--;
    else if (type !== EVENT_ID.SCALAR && type !== EVENT_ID.ALIAS) depth++;
  }
  return children;
}

function startOf(event: Event | undefined): number {
  if (event?.type === EVENT_ID.SCALAR) return event.valueStart;
  if (event?.type === EVENT_ID.ALIAS) return event.anchorStart;
  return event && 'start' in event ? event.start : 0;
}
