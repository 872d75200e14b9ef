import type { Crash, ProgramName } from './runtime';

/** `how` completes a sentence that starts with the program's name, and `log` is the end of its log. */
export function crashOf(program: ProgramName, at: number, how: string, log: string): Crash {
  const lines = log.trimEnd().split('\n');
  const said =
    lines.findLast((line) => /^(panic:|fatal error:|Error:|[EF]\d{4} )/.test(line)) ?? lines.at(-1);
  return { program, at, message: `${program} ${how}.${said ? ` It logged: ${said.slice(0, 512)}` : ''}` };
}
