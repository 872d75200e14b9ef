import { messageOf } from '@ebbtide/sdk';
import { paint } from './color';
import { clusterNames } from './gateway';
import { didYouMean } from './suggest';
import { plainLines } from './text';

/** Reads the property and does not use `instanceof`, because lazily loaded bundles have their own copy of the class. */
export function codeOf(error: unknown): string | undefined {
  return (error as { code?: string } | undefined)?.code;
}

export function printError(message: string): void {
  process.stderr.write(`${paint('red', 'error:', process.stderr)} ${plainLines(message.trimEnd())}\n`);
}

/** The error's message, with a suggestion if one of the arguments looks like a misspelt cluster name. */
export async function describeFailure(error: unknown, words: string[]): Promise<string> {
  const message = messageOf(error);
  const missing = codeOf(error) === 'not-found' && /no cluster ([-a-z0-9]+)/.exec(message)?.[1];
  return missing && words.includes(missing) ? message + didYouMean(missing, await clusterNames()) : message;
}
