import { closeSync, openSync, readSync } from 'node:fs';
import { decodeText, parseYaml } from '@ebbtide/files';

const MAX_BYTES = 2 ** 20;

/** Reads at most 1 MiB, even from a device or a pipe. The text is UTF-8, or UTF-16 with a byte-order mark. */
export function readText(file: string): string {
  const buffer = Buffer.alloc(MAX_BYTES + 1);
  let length = 0;
  try {
    const descriptor = openSync(file, 'r');
    try {
      for (let read = -1; read !== 0 && length < buffer.length; length += read)
        read = readSync(descriptor, buffer, length, buffer.length - length, null);
    } finally {
      closeSync(descriptor);
    }
  } catch (cause) {
    // Leave out the path, which may be a password that was put in the wrong place.
    throw new Error(
      `can't be read: ${/^\w+: ([^,]+)/.exec((cause as Error).message)?.[1] ?? 'it is not a path'}`,
      { cause },
    );
  }
  if (length > MAX_BYTES) throw new Error('must have at most 1 MiB');
  return decodeText(buffer.subarray(0, length));
}

/** No error quotes the text, which may hold the password. */
export function readConfigFile(file: string): Record<string, unknown> {
  // Text that was copied from a web page has no-break spaces.
  const text = readText(file).replaceAll('\u00A0', ' ');
  let documents: unknown[];
  try {
    documents = parseYaml(text);
  } catch (cause) {
    const { message } = cause as Error;
    const hint = message.includes('alias')
      ? '. Put a value that starts with * in quotes, or it is read as an alias'
      : '';
    throw new Error(`is not YAML or JSON (${message})${hint}`, { cause });
  }
  const value = documents[0] ?? {};
  if (!isMap(value) || documents.length > 1) throw new Error('must be a map of settings');
  return value;
}

export function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
