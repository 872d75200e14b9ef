import { estimate, readSources, type Estimate } from '@ebbtide/manifests';
import { messageOf, type Shape } from '@ebbtide/sdk';
import { readSettings, readShapes } from '@ebbtide/settings';
import { print, printData, progress, type OutputOptions } from './output';
import { someOf } from './text';

export interface PlanOptions extends OutputOptions {
  filename: string[];
  shapes?: string;
  maxNodes?: number;
  maxPrice?: number;
}

const NAMES_SHOWN = 3;

export async function printPlan(options: PlanOptions): Promise<void> {
  const shapes = shapesOf(options.shapes);
  const sources = await readSources(options.filename, () => process.stdin);
  const terms = { shapes, maxNodes: options.maxNodes, maxPricePerHour: options.maxPrice };
  const plan = estimate(sources, terms, progress);
  if (!printData(plan, options)) printTables(plan, shapes, options);
}

function shapesOf(file: string | undefined): Shape[] {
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
  const shown = options.output === 'wide' ? Infinity : NAMES_SHOWN;
  const podOf = ({ pod }: { pod: string }): string => pod;
  const prices = new Map(shapes.map((shape) => [shape.name, shape.pricePerHour]));
  if (nodes.length > 0) {
    print(nodes, options, {
      SHAPE: ({ shape }) => shape,
      PRICE: ({ shape }) => prices.get(shape),
      PODS: ({ pods }) => pods.length,
      NAMES: ({ pods }) => someOf(pods, shown),
    });
    process.stdout.write('\n');
  }
  if (unplaced.length > 0) {
    print([...Map.groupBy(unplaced, ({ reason }) => reason)], options, {
      UNPLACED: ([, alike]) => someOf(alike.map(podOf), shown),
      WHY: ([reason]) => reason,
    });
    process.stdout.write('\n');
  }
  const placed = nodes.reduce((total, { pods }) => total + pods.length, 0);
  process.stdout.write(
    `${counted(nodes.length, 'node')} for ${counted(placed, 'pod')}, at ${pricePerHour} an hour.${unplaced.length > 0 ? ` ${counted(unplaced.length, 'pod')} unplaced.` : ''}\n`,
  );
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
