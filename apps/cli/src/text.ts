const CONTROLS = /[\p{Cc}\p{Bidi_Control}]/gu;

/** Replaces control characters, so that untrusted text can't move the cursor or restyle the terminal. */
export function plain(text: string): string {
  return text.replace(CONTROLS, ' ');
}

export function plainLines(text: string): string {
  return text.split('\n').map(plain).join('\n');
}

/** Lists the first few names, and counts the rest. */
export function someOf(names: string[], most: number): string {
  return names.slice(0, most).join(', ') + (names.length > most ? ` and ${names.length - most} more` : '');
}

/** Like `JSON.stringify`, but also escapes the characters that a terminal interprets, or that YAML reads as line breaks. */
export function toJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, null, indent).replace(
    /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\p{Bidi_Control}]/gu,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** Every string that is not a simple word is quoted as in JSON, so YAML 1.1 and 1.2 read the same. */
export function toYaml(value: object): string {
  return `${yamlLines(JSON.parse(JSON.stringify(value))).join('\n')}\n`;
}

function yamlLines(value: unknown): string[] {
  if (!isNested(value)) return [scalar(value)];
  if (Array.isArray(value))
    return value.flatMap((item) => yamlLines(item).map((line, at) => `${at === 0 ? '-' : ' '} ${line}`));
  return Object.entries(value).flatMap(([key, item]) =>
    isNested(item)
      ? [`${scalar(key)}:`, ...yamlLines(item).map((line) => `  ${line}`)]
      : [`${scalar(key)}: ${scalar(item)}`],
  );
}

function isNested(value: unknown): value is object {
  return typeof value === 'object' && value !== null && Object.keys(value).length > 0;
}

function scalar(value: unknown): string {
  const isWord =
    typeof value === 'string' &&
    /^[a-z]([-\w./:@]*\w)?$/i.test(value) &&
    !/^(y|n|yes|no|on|off|true|false|null|e[-\d]+)$/i.test(value);
  return isWord ? value : toJson(value);
}
