import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { addAccountCommands } from './accounts/account';
import { addLoginCommands } from './accounts/login';
import { addTokenCommands } from './accounts/tokens';
import { addApplyCommand } from './apply';
import { addBidderCommand } from './bidder';
import { addClusterCommands } from './cluster';
import { hasColor, paint } from './color';
import { addCompletionCommands } from './completion/command';
import { addConsoleCommand } from './console';
import { addDoctorCommand } from './doctor/command';
import { EbbCommand } from './ebb-command';
import { printError } from './failure';
import { helpAfter } from './help';
import { addImageCommands } from './images';
import { addKubeconfigCommand } from './kubeconfig/command';
import { addCredentialCommand } from './kubeconfig/plugin';
import { addLocalCommands } from './local/commands';
import { addLogsCommand } from './logs';
import { addNodeCommands } from './nodes';
import { printData, type OutputOptions } from './output';
import { addPlanCommand } from './plan';
import { addSecretCommands } from './secrets/command';
import { addUrlsCommand } from './urls';
import { addVolumesCommand } from './volumes';

export function createProgram(): EbbCommand {
  const program = new EbbCommand('ebb')
    .description('Kubernetes clusters that cost nothing while idle.')
    .option('--installation <name>', 'the sign-in to use (default: EBB_INSTALLATION, or the current one)')
    .on('option:installation', (name: string) => (process.env['EBB_INSTALLATION'] = name))
    .configureOutput({
      outputError: (text) => printError(text.replace(/^error: /, '')),
      getOutHasColors: () => hasColor(process.stdout),
      getErrHasColors: () => hasColor(process.stderr),
    })
    .configureHelp({ styleTitle: (title) => paint('bold', title, process.stdout) })
    .addHelpText('afterAll', ({ command }) => helpAfter(command));

  program.commandsGroup('Clusters:');
  addClusterCommands(program);
  addApplyCommand(program);
  addKubeconfigCommand(program);
  addNodeCommands(program);
  addLogsCommand(program);
  addUrlsCommand(program);
  addVolumesCommand(program);
  addImageCommands(program);
  addSecretCommands(program);
  addPlanCommand(program);
  addConsoleCommand(program);

  program.commandsGroup('Accounts:');
  addLoginCommands(program);
  addAccountCommands(program);
  addTokenCommands(program);
  addCredentialCommand(program);

  program.commandsGroup('This machine:');
  addLocalCommands(program);
  addBidderCommand(program);
  addDoctorCommand(program);
  addCompletionCommands(program);
  program.subcommand('version', "print ebb's version").printingAction((options: OutputOptions) => {
    const manifest = readFileSync(join(import.meta.dirname, '../../package.json'), 'utf8');
    const { version } = JSON.parse(manifest) as { version: string };
    if (!printData({ version }, options)) process.stdout.write(`ebb ${version}\n`);
  });
  return program.helpCommand('help [command]', 'display help for a command');
}
