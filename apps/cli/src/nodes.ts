import { formatAge, isLive, waitingFor, type NodeClaim } from '@ebbtide/sdk';
import { addBiddersCommand } from './bidders';
import type { EbbCommand } from './ebb-command';
import { addExplainCommand } from './explain';
import { age, print, type Columns } from './output';
import { plain } from './text';
import { nodeClaimChanges, printChanges, type WatchOptions } from './watching';

const COLUMNS: Columns<NodeClaim> = {
  NAME: ({ metadata }) => metadata.name,
  SHAPE: ({ spec }) => spec.shape.name,
  PHASE: ({ status }) => status.phase,
  BIDDER: ({ status }) => status.bidder,
  AGE: ({ metadata }) => age(metadata.creationTimestamp),
  EXPIRES: (nodeClaim) =>
    isLive(nodeClaim) && nodeClaim.status.nodeExpiry
      ? formatAge(nodeClaim.status.nodeExpiry * 1_000 - Date.now())
      : undefined,
  WHY: ({ spec, status }) =>
    [
      status.message ?? waitingFor({ spec, status }) ?? spec.reason,
      status.kept && `Its drain was cancelled: ${status.kept.reason}`,
      status.releaseOverdue && 'The bidder has not confirmed the release.',
    ]
      .filter(Boolean)
      .join(' '),
  '+RECORDS': ({ status }) => status.records?.join(' '),
};

export function addNodeCommands(program: EbbCommand): void {
  program
    .subcommand('nodes <name>', "list a cluster's NodeClaims: its current nodes and its past ones")
    .watchOption()
    .gatewayAction(async (gateway, name: string, options: WatchOptions) => {
      const none = `Cluster ${name} has rented no node yet.`;
      if (options.watch) return printChanges(() => nodeClaimChanges(gateway, name), options, COLUMNS, none);
      const nodeClaims = await gateway.listNodes(name);
      print(nodeClaims, options, COLUMNS, none);
      if (options.output === 'wide') nodeClaims.forEach(printDetails);
    });

  addExplainCommand(program);
  addBiddersCommand(program);
}

function printDetails({ metadata, status }: NodeClaim): void {
  const { passedOver = [], agentLog, agentFailure } = status;
  const lines = [
    ...passedOver.map(({ bidder, reason }) => `passed over ${bidder}: ${reason}`),
    ...(agentLog?.lines ?? []),
    ...(agentFailure ? [`the agent last failed at ${agentFailure.at}: ${agentFailure.message}`] : []),
  ];
  if (lines.length > 0)
    process.stdout.write(`\n${metadata.name}:\n${lines.map((line) => `  ${plain(line)}\n`).join('')}`);
}
