import { isUtf8 } from 'node:buffer';
import { decodeText } from '@ebbtide/files';

const ASSIGNMENT = /[ \t]*(?:export[ \t]+)?([^\s=#'"]+)[ \t]*=/y;
const BLANK = /[ \t]*(?:#[^\n]*)?(?:\n|$)/y;
const QUOTED = /[ \t]*(?:'([^']*)'|"((?:[^"\\]|\\[^])*)")/y;
const BARE = /(?![ \t]*['"])([^\n]*)(?:\n|$)/y;
const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t', '"': '"', '\\': '\\', $: '$' };

/**
 * Lines of `KEY=VALUE`, with `export`, comments and quotes. Nothing is expanded. Node's `parseEnv` would pass
 * over a malformed line, and so lose it. An error gives the line's number and never its text.
 */
export function parseEnvFile(bytes: Buffer, source: string): Map<string, string> {
  const text = decodeText(bytes);
  if (text.includes('\0') || (text.includes('\uFFFD') && !isUtf8(bytes)))
    throw new Error(`${source} must be text in UTF-8. --from-file takes any bytes.`);
  const values = new Map<string, string>();
  let at = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    if (match) at = pattern.lastIndex;
    return match;
  };
  while (at < text.length) {
    const start = at;
    const refuse = (cause: string): never => {
      throw new Error(`Line ${text.slice(0, start).split('\n').length} of ${source} ${cause}.`);
    };
    if (take(BLANK)) continue;
    const key = take(ASSIGNMENT)?.[1] ?? refuse('must be KEY=VALUE, a comment or empty');
    if (values.has(key)) refuse('gives a key that an earlier line gave');
    const [, single, double] = take(QUOTED) ?? [];
    const quoted = single ?? double?.replace(/\\([^])/g, (whole, letter: string) => ESCAPES[letter] ?? whole);
    if (quoted !== undefined && !take(BLANK)) refuse('goes on after its closing quote');
    const bare = (): string => take(BARE)?.[1] ?? refuse('has a quote that is never closed');
    values.set(
      key,
      quoted ??
        bare()
          .replace(/[ \t]#.*/s, '')
          .replace(/^[ \t]+|(?<![ \t])[ \t]+$/g, ''),
    );
  }
  if (values.size === 0) throw new Error(`${source} has no KEY=VALUE.`);
  return values;
}
