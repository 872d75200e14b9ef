import { messageOf } from '@ebbtide/sdk';
import { paint } from './color';
import { clusterNames } from './gateway';
import { didYouMean } from './suggest';
import { plainLines } from './text';

/** Not by its class: what is loaded late has its own copy of that. */
export function codeOf(error: unknown): string | undefined {
  return (error as { code?: string } | undefined)?.code;
}

export function printError(message: string): void {
  process.stderr.write(`${paint('red', 'error:', process.stderr)} ${plainLines(message.trimEnd())}\n`);
}

/** The error's message, and the cluster that was probably meant by one of the words. */
export async function describeFailure(error: unknown, words: string[]): Promise<string> {
  const message = messageOf(error);
  const missing = codeOf(error) === 'not-found' && /no cluster ([-a-z0-9]+)/.exec(message)?.[1];
  return missing && words.includes(missing) ? message + didYouMean(missing, await clusterNames()) : message;
}
