import { ROLES, type Grant } from '@ebbtide/sdk';
import { Option } from 'commander';
import { person } from './accounts/login';
import type { EbbCommand } from './ebb-command';
import { printData, progress, type OutputOptions } from './output';
import { confirm, type YesOptions } from './prompts';

export function addShareCommands(cluster: EbbCommand): void {
  cluster
    .subcommand('share <name>', 'let another account use a cluster with kubectl, or change its role')
    .argument('<handle>', 'a handle or a DID', person)
    .addOption(new Option('--role <role>', 'its rights in the cluster').choices(ROLES).default('view'))
    .gatewayAction(
      async (
        gateway,
        name: string,
        account: string,
        { role, output }: OutputOptions & Pick<Grant, 'role'>,
      ) => {
        const grant = await gateway.share(name, { account, role });
        if (printData(grant, { output })) return;
        const { account: did, handle = did } = await gateway.getAccount();
        progress(
          `${account} has the role ${role} in ${name}, and can get a kubeconfig with: ebb kubeconfig ${name}@${handle}`,
        );
      },
    );

  cluster
    .subcommand('unshare <name>', "end another account's access to a cluster")
    .argument('<handle>', 'a handle or a DID', person)
    .yesOption()
    .gatewayAction(async (gateway, name: string, account: string, options: OutputOptions & YesOptions) => {
      await confirm(`End the access of ${account} to ${name}?`, options);
      const grant = await gateway.unshare(name, account);
      if (!printData(grant, options)) progress(`${account} has no more access to ${name}.`);
    });
}
