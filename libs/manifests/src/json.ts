import type { Path } from './place';

/** Where the object or array that opens at `start` ends. */
export function jsonEnd(text: string, start: number): number {
  let depth = 0;
  for (let at = start; at < text.length; at++) {
    const char = text[at];
    if (char === '"') at = closingQuote(text, at);
    else if (char === '{' || char === '[') depth++;
    else if ((char === '}' || char === ']') && --depth === 0) return at + 1;
  }
  return text.length;
}

/** The offset of a field in valid JSON, or of its nearest parent if it is absent. */
export function jsonOffset(text: string, path: Path): number {
  // An index for each open array, and a key for each open object: null until it has been read.
  const open: (string | number | null)[] = [];
  let best = { depth: 0, at: 0 };
  const arrive = (at: number): void => {
    if (open.length > best.depth && open.every((step, depth) => step === path[depth]))
      best = { depth: open.length, at };
  };
  for (let at = 0; at < text.length && best.depth < path.length; at++) {
    const char = text.charAt(at);
    const step = open.at(-1);
    if (char <= ' ') continue;
    if (typeof step === 'number') arrive(at);
    if (char === '{' || char === '[') open.push(char === '[' ? 0 : null);
    else if (char === '}' || char === ']') open.pop();
    else if (char === ',') open[open.length - 1] = typeof step === 'number' ? step + 1 : null;
    else if (char === '"') {
      const end = closingQuote(text, at);
      if (step === null) {
        open[open.length - 1] = JSON.parse(text.slice(at, end + 1)) as string;
        arrive(at);
      }
      at = end;
    }
  }
  return best.at;
}

function closingQuote(text: string, opening: number): number {
  let at = opening + 1;
  while (at < text.length && text[at] !== '"') at += text[at] === '\\' ? 2 : 1;
  return at;
}
