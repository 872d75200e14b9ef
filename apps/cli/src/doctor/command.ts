import { Argument } from 'commander';
import { paint } from '../color';
import type { EbbCommand } from '../ebb-command';
import { findTarget } from '../gateway';
import { withProgress, printData, progress, type OutputOptions } from '../output';
import { plain } from '../text';
import type { Finding } from './finding';

const MARKS = { ok: ['green', '✓'], note: ['yellow', '!'], fault: ['red', '✗'] } as const;

export function addDoctorCommand(program: EbbCommand): void {
  program
    .command('doctor')
    .description('check this machine or the installation, and say how to fix each fault; it changes nothing')
    .addArgument(
      new Argument(
        '[subject]',
        'what to check (default: the installation that you use or, if there is none, this machine)',
      ).choices(['machine', 'installation']),
    )
    .printingAction(async (subject: string | undefined, options: OutputOptions) => {
      subject ??= (await findTarget().catch(() => true)) ? 'installation' : 'machine';
      const findings =
        subject === 'machine'
          ? (await import('./machine')).checkMachine()
          : await withProgress(
              'Checking the installation',
              (await import('./installation')).checkInstallation(),
            );
      if (!printData(findings, options)) process.stdout.write(findings.map(textOf).join(''));
      const faults = findings.filter(({ state }) => state === 'fault').length;
      progress(`The ${subject} has ${faults || 'no'} ${faults > 1 ? 'faults' : 'fault'}.`);
      if (faults > 0) process.exitCode = 1;
    });
}

function textOf({ check, state, found, mend }: Finding): string {
  const [color, mark] = MARKS[state];
  const advice = mend ? `${' '.repeat(16)}${plain(mend)}\n` : '';
  return `${paint(color, mark, process.stdout)} ${check.padEnd(14)}${plain(found)}\n${advice}`;
}
