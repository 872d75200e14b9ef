import { messageOf } from '@ebbtide/sdk';
import { Command } from 'commander';
import { addBidderCommand } from './bidder';
import { addClusterCommands } from './cluster';
import { addKubeconfigCommand } from './kubeconfig/command';
import { addLocalCommands } from './local/commands';
import { addNodeCommands } from './nodes';
import { plain } from './output';
import { addPlanCommand } from './plan';
import { addSecretCommands } from './secrets/command';
import { addTokenCommand } from './token';

const program = new Command('ebb')
  .description('Kubernetes clusters that cost nothing while idle.')
  .showSuggestionAfterError();
addClusterCommands(program);
addKubeconfigCommand(program);
addNodeCommands(program);
addSecretCommands(program);
addTokenCommand(program);
addPlanCommand(program);
addLocalCommands(program);
addBidderCommand(program);

// A reader that has gone, such as `head`, must not keep a stack from being taken down.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

await program.parseAsync().catch((error: unknown) => {
  process.stderr.write(`error: ${messageOf(error).split('\n').map(plain).join('\n')}\n`);
  process.exitCode ||= 1;
});
