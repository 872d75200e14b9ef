import { formatAge, isLive, type NodeClaim } from '@ebbtide/sdk';
import type { Command } from 'commander';
import { addExplainCommand } from './explain';
import { connect } from './gateway';
import { age, withProgress, outputOption, plain, print, type Columns, type OutputOptions } from './output';
import { nodeClaimChanges, printChanges, watchOption, type WatchOptions } from './watching';

const COLUMNS: Columns<NodeClaim> = {
  NAME: ({ metadata }) => metadata.name,
  SHAPE: ({ spec }) => spec.shape.name,
  PHASE: ({ status }) => status.phase,
  BIDDER: ({ status }) => status.bidder,
  AGE: ({ metadata }) => age(metadata.creationTimestamp),
  EXPIRES: (claim) =>
    isLive(claim) && claim.status.nodeExpiry
      ? formatAge(claim.status.nodeExpiry * 1_000 - Date.now())
      : undefined,
  WHY: ({ spec, status }) =>
    [
      status.message ?? spec.reason,
      status.kept && `Its drain was cancelled: ${status.kept.reason}`,
      status.releaseOverdue && 'The bidder has not confirmed the release.',
    ]
      .filter(Boolean)
      .join(' '),
  '+RECORDS': ({ status }) => status.records?.join(' '),
};

export function addNodeCommands(program: Command): void {
  program
    .command('nodes <name>')
    .description("list a cluster's NodeClaims: its current nodes and its past ones")
    .addOption(watchOption())
    .addOption(outputOption())
    .action(async (name: string, options: WatchOptions) => {
      const gateway = await connect();
      const none = `Cluster ${name} has rented no node yet.`;
      if (options.watch) return printChanges(() => nodeClaimChanges(gateway, name), options, COLUMNS, none);
      const claims = await gateway.listNodes(name);
      print(claims, options, COLUMNS, none);
      if (options.output === 'wide') claims.forEach(printDetails);
    });

  addExplainCommand(program);

  program
    .command('bidders')
    .description('list the known bidders, and show which of them are asked to supply your nodes')
    .addOption(outputOption())
    .action(async (options: OutputOptions) => {
      print(
        await withProgress('Looking for bidders', (await connect()).listBidders()),
        options,
        {
          BIDDER: ({ did }) => did,
          STATE: ({ state }) => state,
          'FOUND BY': ({ foundBy }) => foundBy.join(','),
          STAYED: ({ record }) => record.stayed,
          FAILED: ({ record }) => record.failed,
          JOINS: ({ record }) => (record.joinSeconds === undefined ? undefined : `${record.joinSeconds}s`),
          WHY: ({ reason }) => reason,
        },
        'No bidder is known. Ask the operator to list one, or vouch for one yourself.',
      );
    });
}

function printDetails({ metadata, status: { passedOver = [], agentLog } }: NodeClaim): void {
  const lines = [
    ...passedOver.map(({ bidder, reason }) => `passed over ${bidder}: ${reason}`),
    ...(agentLog?.lines ?? []),
  ];
  if (lines.length > 0)
    process.stdout.write(`\n${metadata.name}:\n${lines.map((line) => `  ${plain(line)}\n`).join('')}`);
}
