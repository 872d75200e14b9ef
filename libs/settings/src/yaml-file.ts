import { readFileSync, statSync } from 'node:fs';
import { decodeText, parseYaml } from '@ebbtide/files';
import { MEBIBYTE, messageOf } from '@ebbtide/sdk';
import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';

// The message of each error here continues a sentence about the file.

const MAX_BYTES = MEBIBYTE;

/** The documents of a YAML or JSON file, without the empty ones. */
export function readDocuments(path: string): unknown[] {
  const stats = statSync(path, { throwIfNoEntry: false });
  // Only a regular file tells its size before it is read.
  if (!stats?.isFile()) throw new Error('must be a file that exists');
  if (stats.size > MAX_BYTES) throw new Error(`must be a file of at most ${MAX_BYTES} bytes`);
  try {
    return parseYaml(decodeText(readFileSync(path))).filter((document) => document !== null);
  } catch (cause) {
    throw new Error(`must be a YAML file: ${messageOf(cause)}`, { cause });
  }
}

export function readDocument(path: string): unknown {
  const documents = readDocuments(path);
  if (documents.length > 1) throw new Error('must be a YAML file with one document');
  return documents[0];
}

export function checked<T>(schema: z.ZodType<T>, document: unknown, expected: string): T {
  const result = schema.safeParse(document);
  if (result.success) return result.data;
  const faults = result.error.issues
    .slice(0, 10)
    .map(({ path, message }) => `${toDotPath(path) || 'the document'}: ${message}`);
  throw new Error(`must be ${expected}: ${faults.join('; ')}`);
}
