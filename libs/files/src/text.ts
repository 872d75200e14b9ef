import { getBOMEncoding, legacyHookDecode } from '@exodus/bytes/encoding-lite.js';

/** Decodes a user's text: UTF-8, or UTF-16 if a byte-order mark says so. Any system's line ends become `\n`. */
export function decodeText(bytes: Buffer): string {
  const text = legacyHookDecode(bytes);
  if (!text.includes('\r')) return text;
  // In pieces, since one replacement in all of a large text holds about 100 bytes for each of its lines.
  return text.replace(/[^]{1,65536}\n?/g, (piece) => piece.split(/\r\n?/).join('\n'));
}

/** Decodes a user's file with its line ends intact. Undefined unless `encode` would give the same bytes back. */
export function decodeForEditing(
  bytes: Buffer,
): { text: string; encode: (text: string) => Buffer } | undefined {
  const [text, marked] = [legacyHookDecode(bytes), getBOMEncoding(bytes)];
  const encode = (next: string): Buffer =>
    Buffer.from(marked ? `\uFEFF${next}` : next, marked === 'utf-16le' ? marked : 'utf8');
  return !text.includes('\0') && encode(text).equals(bytes) ? { text, encode } : undefined;
}
