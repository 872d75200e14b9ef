import type { ApplyOptions } from './applying';
import type { EbbCommand } from './ebb-command';

export function addApplyCommand(program: EbbCommand): void {
  program
    .subcommand('apply', 'create or change clusters so that they match Cluster manifests')
    .requiredOption('-f, --filename <paths...>', 'files, folders, or - for standard input')
    .option('--dry-run', 'check everything and show the difference, but change nothing')
    .waitOptions('each cluster is Ready, asleep or off, as declared')
    .printingAction(async (options: ApplyOptions) => (await import('./applying')).apply(options));
}
