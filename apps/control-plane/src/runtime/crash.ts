import type { Crash, ProgramName } from './runtime';

/** Returns the line if it is one with which a Go program or Node reports an error. */
export function causeIn(line: string): string | undefined {
  return /^(panic:|fatal error:|Error:|[EF]\d{4} )/.test(line) ? line : undefined;
}

/** `how` completes a sentence that starts with the program's name, and `log` is the end of its log. */
export function crashOf(program: ProgramName, at: number, how: string, log: string): Crash {
  const lines = log.trimEnd().split('\n');
  const logged = (lines.findLast(causeIn) ?? lines.at(-1))?.slice(0, 512);
  return { program, at, message: `${program} ${how}.${logged ? ` It logged: ${logged}` : ''}` };
}
