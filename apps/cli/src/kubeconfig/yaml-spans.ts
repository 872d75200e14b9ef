import { COLLECTION_STYLE, EVENT_ID, getScalarValue, parseEvents } from 'js-yaml';

/** A YAML node and its place in the text. A map's children are its keys and values in turn. */
export interface Node {
  kind: 'map' | 'list' | 'scalar';
  start: number;
  end: number;
  flow?: boolean;
  children: Node[];
  text?: string;
}

// The parser gives no offset for an empty value or for the end of a collection, so these look past comments for them.
const BEFORE_EMPTY = /\s*(?:[#%][^\n]*\n\s*)*(?:---|[:-])[ \t]*/y;
const FLOW_END = /[\s,]*(?:#[^\n]*\n[\s,]*)*[\]}]/y;

/** The root of the first document. */
export function parseSpans(text: string): Node {
  const events = parseEvents(text, {}).values().drop(1);
  let at = 0;
  const skip = (pattern: RegExp): number => (
    (pattern.lastIndex = at),
    pattern.test(text) ? (at = pattern.lastIndex) : at
  );
  const next = (): Node | undefined => {
    const event = events.next().value;
    if (event?.type === EVENT_ID.ALIAS)
      return { kind: 'scalar', start: event.anchorStart - 1, end: (at = event.anchorEnd), children: [] };
    if (event?.type === EVENT_ID.SCALAR) {
      const quote = Number(/['"]/.test(text.charAt(event.valueStart - 1)));
      const start = event.valueStart < 0 ? skip(BEFORE_EMPTY) : event.valueStart - quote;
      at = Math.max(start, event.valueEnd + quote);
      return { kind: 'scalar', start, end: at, children: [], text: getScalarValue(text, event) };
    }
    if (event?.type !== EVENT_ID.MAPPING && event?.type !== EVENT_ID.SEQUENCE) return undefined;
    const [flow, children] = [event.style === COLLECTION_STYLE.FLOW, [] as Node[]];
    at = event.start + Number(flow);
    for (let child; (child = next());) children.push(child);
    return {
      kind: event.type === EVENT_ID.MAPPING ? 'map' : 'list',
      start: event.start,
      end: flow ? skip(FLOW_END) : at,
      flow,
      children,
    };
  };
  return next() ?? { kind: 'scalar', start: text.length, end: text.length, children: [] };
}

export function childOf(node: Node | undefined, key: string | number): Node | undefined {
  if (node?.kind === 'list') return node.children[Number(key)];
  return node?.children.find((_, at, all) => at % 2 === 1 && all[at - 1]?.text === key);
}
