const CODES = { bold: 1, red: 31, green: 32, yellow: 33 };

export function hasColor(stream: { isTTY?: boolean }, env = process.env): boolean {
  return stream.isTTY === true && !env['NO_COLOR'] && env['TERM'] !== 'dumb';
}

export function paint(color: keyof typeof CODES, text: string, stream: { isTTY?: boolean }): string {
  return hasColor(stream) ? `\x1b[${CODES[color]}m${text}\x1b[0m` : text;
}
