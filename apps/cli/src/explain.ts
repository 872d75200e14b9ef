import { formatAge, type Explanation } from '@ebbtide/sdk';
import type { Command } from 'commander';
import { connect } from './gateway';
import { during, outputOption, plain, printData, type OutputOptions } from './output';

/** Of the pods that wait for the same reason. */
const PODS_NAMED = 5;

export function addExplainCommand(program: Command): void {
  program
    .command('explain <name>')
    .description('say why each pod waits and each node stays, and what happens next')
    .addOption(outputOption())
    .action(async (name: string, { output }: OutputOptions) => {
      const explanation = await during('Asking the scaler', (await connect()).explain(name));
      if (!printData(explanation, { output })) process.stdout.write(explanationText(explanation, Date.now()));
    });
}

function explanationText(
  { pods, morePods, nodes, limits, obstacles = [] }: Explanation,
  now: number,
): string {
  const nextLine = ({ next, at }: { next?: string; at?: string }): string[] => {
    const wait = at ? Date.parse(at) - now : 0;
    return next ? [`    Next${wait >= 1_000 ? `, in ${formatAge(wait)}` : ''}: ${next}`] : [];
  };
  const alike = Map.groupBy(pods, ({ reason, next, at }) => JSON.stringify([reason, next, at]));
  const podLines = [...alike.values()].flatMap((group) => {
    const names = group.slice(0, PODS_NAMED).map(({ pod }) => pod);
    const rest = group.length > PODS_NAMED ? ` and ${group.length - PODS_NAMED} more` : '';
    return group
      .slice(0, 1)
      .flatMap((first) => [`  ${names.join(', ')}${rest}`, `    ${first.reason}`, ...nextLine(first)]);
  });
  const nodeLines = nodes.flatMap((each) => [
    `  ${each.node} (${each.shape})`,
    `    ${each.reason}`,
    ...nextLine(each),
    ...(each.hint ? [`    Hint: ${each.hint}`] : []),
  ]);
  const ceiling =
    limits.maxPricePerHour === undefined ? ', with no max-price' : ` of at most ${limits.maxPricePerHour}`;
  const lines = [
    ...obstacles.flatMap((obstacle) => [obstacle, '']),
    ...(pods.length > 0 ? ['Pods that wait:', ...podLines] : ['No pod waits.']),
    ...(morePods ? [`  ${morePods} more pods wait, and are not shown.`] : []),
    '',
    ...(nodes.length > 0 ? ['Nodes:', ...nodeLines] : ['No node is rented.']),
    '',
    'Limits:',
    `  Nodes: ${limits.nodes} of at most ${limits.maxNodes}`,
    `  Price an hour: ${limits.pricePerHour}${ceiling}`,
  ];
  return lines.map((line) => `${plain(line)}\n`).join('');
}
