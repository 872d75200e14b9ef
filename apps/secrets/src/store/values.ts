import { isUtf8 } from 'node:buffer';
import type { SecretEntry } from '@ebbtide/sdk';

// The vault stores JSON. Text is stored as it is, and all else as base64, which ESO can decode.

/** A prefix that marks a value as base64 of binary data. It is made of line breaks, which base64 decoders skip. */
const BINARY = '\r\r\n\n\r\n\r\r\n\n\n\r';

export type Stored = Record<string, unknown>;

export function toStored(entries: readonly SecretEntry[]): Stored {
  return Object.fromEntries(
    entries.map(({ key, base64 }) => {
      const bytes = Buffer.from(base64, 'base64');
      const isText = isUtf8(bytes) && !bytes.toString().startsWith(BINARY);
      return [key, isText ? bytes.toString() : BINARY + base64];
    }),
  );
}

/** Sorted by key. A value that is not a string was written by another client, and is returned as JSON, as ESO does. */
export function fromStored(stored: Stored): SecretEntry[] {
  return Object.keys(stored)
    .sort()
    .map((key) => {
      const value = stored[key];
      const text = typeof value === 'string' ? value : JSON.stringify(value);
      const isBinary = text.startsWith(BINARY);
      return { key, base64: isBinary ? text.slice(BINARY.length) : Buffer.from(text).toString('base64') };
    });
}
