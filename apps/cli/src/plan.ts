import type { Estimate } from '@ebbtide/manifests';
import { messageOf, type Shape } from '@ebbtide/sdk';
import { InvalidArgumentError, type Command } from 'commander';
import { outputOption, print, progress, wholeNumber, type OutputOptions } from './output';

const NAMES_SHOWN = 3;

interface PlanOptions extends OutputOptions {
  filename: string[];
  shapes?: string;
  maxNodes?: number;
  maxPrice?: number;
}

export function addPlanCommand(program: Command): void {
  program
    .command('plan')
    .description('say which nodes some manifests would rent, and at what price, with no server')
    .requiredOption('-f, --filename <paths...>', 'files, folders, or - for standard input')
    .option('--shapes <file>', 'the shapes on offer (default: EBBTIDE_SHAPES, or the built-in ones)')
    .option('--max-nodes <count>', 'rent at most this many nodes', wholeNumber(0, 100_000))
    .option('--max-price <price>', 'spend at most this much an hour', price)
    .addOption(outputOption())
    .action(async (options: PlanOptions) => {
      const { estimate, readSources } = await import('@ebbtide/manifests');
      const shapes = await shapesOf(options.shapes);
      const sources = await readSources(options.filename, () => process.stdin);
      const terms = { shapes, maxNodes: options.maxNodes, maxPricePerHour: options.maxPrice };
      const plan = estimate(sources, terms, progress);
      if (options.output === 'json') print(plan, options, {});
      else printTables(plan, shapes, options);
    });
}

function price(text: string): number {
  if (/^\d{1,15}(\.\d+)?$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a number from 0, such as 100 or 2.5.');
}

async function shapesOf(file: string | undefined): Promise<Shape[]> {
  const { readSettings, readShapes } = await import('@ebbtide/settings');
  if (file === undefined)
    return readSettings({ EBBTIDE_SHAPES: process.env.EBBTIDE_SHAPES }, ['shapes']).shapes;
  try {
    return readShapes(file);
  } catch (cause) {
    throw new Error(`--shapes ${file} ${messageOf(cause)}.`, { cause });
  }
}

function printTables(
  { nodes, unplaced, pricePerHour }: Estimate,
  shapes: Shape[],
  options: OutputOptions,
): void {
  const prices = new Map(shapes.map((shape) => [shape.name, shape.pricePerHour]));
  if (nodes.length > 0) {
    print(nodes, options, {
      SHAPE: ({ shape }) => shape,
      PRICE: ({ shape }) => prices.get(shape),
      PODS: ({ pods }) => pods.length,
      NAMES: ({ pods }) => someOf(pods),
    });
    process.stdout.write('\n');
  }
  if (unplaced.length > 0) {
    print([...Map.groupBy(unplaced, ({ reason }) => reason)], options, {
      UNPLACED: ([, alike]) => someOf(alike.map(({ pod }) => pod)),
      WHY: ([reason]) => reason,
    });
    process.stdout.write('\n');
  }
  const placed = nodes.reduce((total, { pods }) => total + pods.length, 0);
  process.stdout.write(
    `${counted(nodes.length, 'node')} for ${counted(placed, 'pod')}, at ${pricePerHour} an hour.${unplaced.length > 0 ? ` ${counted(unplaced.length, 'pod')} unplaced.` : ''}\n`,
  );
}

function someOf(names: string[]): string {
  const more = names.length - NAMES_SHOWN;
  return `${names.slice(0, NAMES_SHOWN).join(', ')}${more > 0 ? ` and ${more} more` : ''}`;
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
