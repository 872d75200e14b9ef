import { formatAge, type Explanation } from '@ebbtide/sdk';
import type { EbbCommand } from './ebb-command';
import { withProgress, printData, type OutputOptions } from './output';
import { plain, someOf } from './text';

/** How many objects with the same reason are named. `-o json` lists them all. */
const NAMED = 5;

interface Entry {
  name: string;
  reason: string;
  next?: string;
  at?: string;
}

const HIBERNATION_TITLES = {
  off: 'Hibernation is off:',
  awake: 'Hibernation is on:',
  hibernating: 'The cluster is hibernating. Its pods get no node until it is used again.',
  waking: 'The cluster is waking. Its pods start as soon as their nodes are Ready.',
};

export function addExplainCommand(program: EbbCommand): void {
  program
    .subcommand(
      'explain <name>',
      'say why each pod does not run, each node stays and the cluster is awake, and what happens next',
    )
    .gatewayAction(async (gateway, name: string, { output }: OutputOptions) => {
      const explanation = await withProgress('Asking the scaler', gateway.explain(name));
      if (!printData(explanation, { output })) process.stdout.write(explanationText(explanation, Date.now()));
    });
}

export function explanationText(explanation: Explanation, now: number): string {
  const {
    pods,
    notRunning = [],
    blocked = [],
    nodes,
    limits,
    obstacles = [],
    sleep,
    hibernation,
  } = explanation;
  const after = (at: string | undefined): string => {
    const wait = at ? Date.parse(at) - now : 0;
    return wait >= 1_000 ? `, in ${formatAge(wait)}` : '';
  };
  const nextLine = ({ next, at }: Omit<Entry, 'name' | 'reason'>): string[] =>
    next ? [`    Next${after(at)}: ${next}`] : [];
  const section = (title: string, entries: Entry[], more: number | undefined, named = NAMED): string[] => {
    const alike = Map.groupBy(entries, ({ reason, next, at }) => JSON.stringify([reason, next, at]));
    const lines = [...alike.values()].flatMap((group) => {
      const { reason, ...next } = group[0] as Entry;
      const names = group.map(({ name }) => name);
      return [`  ${someOf(names, named)}`, `    ${reason}`, ...nextLine(next)];
    });
    return lines.length > 0 ? [title, ...lines, ...(more ? [`  ${more} more are not shown.`] : []), ''] : [];
  };
  const findings = [
    ...section(
      'Pods that wait:',
      pods.map((each) => ({ ...each, name: each.pod })),
      explanation.morePods,
    ),
    ...section(
      'Pods that are not running:',
      notRunning.map(({ pod, node, state, reason }) => ({
        name: node ? `${pod} (on ${node})` : pod,
        reason: `${state}: ${reason}`,
      })),
      explanation.moreNotRunning,
      Infinity,
    ),
    ...section(
      'Blocked:',
      blocked.map((each) => ({ ...each, name: each.object })),
      explanation.moreBlocked,
    ),
  ];
  const sleepLines = sleep && [
    sleep.asleep ? 'The cluster is asleep:' : 'The cluster is awake:',
    ...sleep.reasons.map((reason) => `  ${reason}`),
    ...(sleep.at
      ? [`  Next${after(sleep.at)}: ${sleep.asleep ? 'A CronJob is due.' : 'It may sleep.'}`]
      : []),
    '',
  ];
  // The pods of a hibernating cluster are not listed, although they are pending.
  const isSuspended = hibernation?.state === 'hibernating' || hibernation?.state === 'waking';
  const hibernationLines = hibernation && [
    HIBERNATION_TITLES[hibernation.state],
    ...hibernation.use.map((use) => `  In use: ${use}`),
    ...(!isSuspended && hibernation.use.length === 0 ? ['  Nothing counts as use now.'] : []),
    ...(hibernation.at ? [`  Next${after(hibernation.at)}: It hibernates, unless it is used.`] : []),
    ...(hibernation.suggestion ? [`  Hint: ${hibernation.suggestion}`] : []),
    '',
  ];
  const podLines = findings.length > 0 ? findings : ['No pod waits.', ''];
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
    ...(isSuspended ? (hibernationLines ?? []) : podLines),
    ...(nodes.length > 0 ? ['Nodes:', ...nodeLines] : ['No node is rented.']),
    '',
    ...(hibernation?.state === 'waking' ? [] : (sleepLines ?? [])),
    ...(isSuspended ? [] : (hibernationLines ?? [])),
    'Limits:',
    `  Nodes: ${limits.nodes} of at most ${limits.maxNodes}`,
    `  Price an hour: ${limits.pricePerHour}${ceiling}`,
  ];
  return lines.map((line) => `${plain(line)}\n`).join('');
}
