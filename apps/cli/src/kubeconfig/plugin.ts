import type { Command } from 'commander';
import { connect } from '../gateway';
import { outputOption, printData, type OutputOptions } from '../output';

export const API_VERSION = 'client.authentication.k8s.io/v1';

export function addCredentialCommand(program: Command): void {
  program
    .command('credential <cluster>')
    .description('print a short-lived token; kubectl runs this as the exec plugin of your kubeconfig')
    .addOption(outputOption())
    .action(async (cluster: string, { output }: OutputOptions) => {
      const { token, expiresAt } = await (await connect()).credential(cluster);
      printData(
        {
          apiVersion: API_VERSION,
          kind: 'ExecCredential',
          status: { token, expirationTimestamp: expiresAt },
        },
        { output: output === 'yaml' ? output : 'json' },
      );
    });
}
