import type { NodeClaim } from '@ebbtide/sdk';
import type { Command } from 'commander';
import { connect } from './gateway';
import { age, outputOption, print, type OutputOptions } from './output';

export function addNodeCommands(program: Command): void {
  program
    .command('nodes <name>')
    .description("list a cluster's claims: the nodes that it holds, and those that it has held")
    .addOption(outputOption('wide'))
    .action(async (name: string, options: OutputOptions) => {
      print(
        await (await connect()).listNodes(name),
        options,
        {
          NAME: ({ metadata }) => metadata.name,
          SHAPE: ({ spec }) => spec.shape.name,
          PHASE: ({ status }) => status.phase,
          BIDDER: ({ status }) => status.bidder,
          AGE: ({ metadata }) => age(metadata.creationTimestamp),
          WHY: ({ spec, status }) =>
            `${status.message ?? spec.reason}${status.releaseOverdue ? ' The bidder has not confirmed the release.' : ''}`,
          ...(options.output === 'wide' && { RECORDS: ({ status }: NodeClaim) => status.records?.join(' ') }),
        },
        `Cluster ${name} has rented no node yet.`,
      );
    });
}
