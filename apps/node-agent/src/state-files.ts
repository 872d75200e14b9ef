import { basename } from 'node:path';
import { readIfPresent, writeAtomically, writeDurably } from '@ebbtide/files';
import { GUEST } from '@ebbtide/node-bundle';
import { messageOf } from '@ebbtide/sdk';
import { log } from './log';

/** False also if the file can't be read. */
export function hasContent(path: string, content: string): boolean {
  try {
    return readIfPresent(path) === content;
  } catch {
    return false;
  }
}

/** A file that the agent can't generate again. Until a reboot, it is restored from a copy in memory if it is damaged. */
export class MirroredFile {
  constructor(
    readonly path: string,
    private readonly copy = `${GUEST.run}/copies/${basename(path)}`,
  ) {}

  /** `parse` throws if the content is damaged. Undefined if there is no file. */
  read<T>(parse: (content: string) => T): T | undefined {
    const copied = readIfPresent(this.copy);
    if (copied === undefined) return this.readOriginal(parse);
    if (!hasContent(this.path, copied)) this.restore(copied);
    return parse(copied);
  }

  write(content: string): void {
    writeAtomically(this.copy, content);
    writeDurably(this.path, content);
  }

  private readOriginal<T>(parse: (content: string) => T): T | undefined {
    const content = readIfPresent(this.path);
    if (!content) return undefined;
    let parsed: T;
    try {
      parsed = parse(content);
    } catch {
      // The parser's message may quote a secret.
      throw new Error(`${this.path} is damaged, and can't be generated again. The node must be replaced.`);
    }
    writeAtomically(this.copy, content);
    return parsed;
  }

  private restore(content: string): void {
    try {
      writeDurably(this.path, content);
      log(`${this.path} was damaged, and has been rewritten.`);
    } catch (error) {
      log(`${this.path} is damaged, and could not be rewritten: ${messageOf(error)}`);
    }
  }
}
