import { InvalidArgumentError } from 'commander';
import type { EbbCommand } from './ebb-command';
import { wholeNumber } from './output';
import type { PlanOptions } from './planning';

export function addPlanCommand(program: EbbCommand): void {
  program
    .command('plan')
    .description('show which nodes would be rented for some manifests, and at what price, without a server')
    .requiredOption('-f, --filename <paths...>', 'files, folders, or - for standard input')
    .option(
      '--shapes <file>',
      'the shapes that can be rented (default: EBBTIDE_SHAPES, or the built-in ones)',
    )
    .option('--max-nodes <count>', 'rent at most this many nodes', wholeNumber(0, 100_000))
    .option('--max-price <price>', 'spend at most this much an hour', price)
    .printingAction(async (options: PlanOptions) => (await import('./planning')).printPlan(options));
}

function price(text: string): number {
  if (/^\d{1,15}(\.\d+)?$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a number from 0, such as 100 or 2.5.');
}
