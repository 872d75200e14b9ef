import type { EbbCommand } from '../ebb-command';
import { printData, type OutputOptions } from '../output';

export const API_VERSION = 'client.authentication.k8s.io/v1';

export function addCredentialCommand(program: EbbCommand): void {
  program
    .command('credential <cluster>')
    .description('print a short-lived token; kubectl runs this as the exec plugin of your kubeconfig')
    .gatewayAction(async (gateway, cluster: string, { output }: OutputOptions) => {
      const { token, expiresAt } = await gateway.credential(cluster);
      const status = { token, expirationTimestamp: expiresAt };
      const credential = { apiVersion: API_VERSION, kind: 'ExecCredential', status };
      printData(credential, { output: output === 'yaml' ? output : 'json' });
    });
}
