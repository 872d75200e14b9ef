import { messageOf } from '@ebbtide/sdk';
import { Command } from 'commander';
import { addAccountCommands } from './accounts/account';
import { addLoginCommands } from './accounts/login';
import { addTokenCommands } from './accounts/tokens';
import { addBidderCommand } from './bidder';
import { addClusterCommands } from './cluster';
import { addKubeconfigCommand } from './kubeconfig/command';
import { addCredentialCommand } from './kubeconfig/plugin';
import { addLocalCommands } from './local/commands';
import { addNodeCommands } from './nodes';
import { plain } from './output';
import { addPlanCommand } from './plan';
import { endInput } from './prompts';
import { addSecretCommands } from './secrets/command';

const program = new Command('ebb')
  .description('Kubernetes clusters that cost nothing while idle.')
  .option('--installation <name>', 'the sign-in to use (default: EBB_INSTALLATION, or the current one)')
  .on('option:installation', (name: string) => (process.env['EBB_INSTALLATION'] = name))
  .showSuggestionAfterError();
addLoginCommands(program);
addClusterCommands(program);
addKubeconfigCommand(program);
addNodeCommands(program);
addSecretCommands(program);
addAccountCommands(program);
addTokenCommands(program);
addCredentialCommand(program);
addPlanCommand(program);
addLocalCommands(program);
addBidderCommand(program);

// A reader that has gone, such as `head`, must not keep a stack from being taken down.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

await program.parseAsync().catch((error: unknown) => {
  process.stderr.write(`error: ${messageOf(error).split('\n').map(plain).join('\n')}\n`);
  process.exitCode ||= 1;
});
endInput();
