import { ROLES, type Grant } from '@ebbtide/sdk';
import { Option, type Command } from 'commander';
import { person } from './accounts/login';
import { connect } from './gateway';
import { outputOption, printData, progress, type OutputOptions } from './output';
import { confirm, yesOption, type YesOptions } from './prompts';

export function addShareCommands(cluster: Command): void {
  cluster
    .command('share <name>')
    .description('let another account use a cluster with kubectl, or change its role')
    .argument('<handle>', 'a handle or a DID', person)
    .addOption(new Option('--role <role>', 'its rights in the cluster').choices(ROLES).default('view'))
    .addOption(outputOption())
    .action(async (name: string, account: string, { role, output }: OutputOptions & Pick<Grant, 'role'>) => {
      const gateway = await connect();
      const grant = await gateway.share(name, { account, role });
      if (printData(grant, { output })) return;
      const { account: did, handle = did } = await gateway.getAccount();
      progress(
        `${account} has the role ${role} in ${name}, and can get a kubeconfig with: ebb kubeconfig ${name}@${handle}`,
      );
    });

  cluster
    .command('unshare <name>')
    .description("end another account's access to a cluster")
    .argument('<handle>', 'a handle or a DID', person)
    .addOption(yesOption())
    .addOption(outputOption())
    .action(async (name: string, account: string, options: OutputOptions & YesOptions) => {
      const gateway = await connect();
      await confirm(`End the access of ${account} to ${name}?`, options);
      const grant = await gateway.unshare(name, account);
      if (!printData(grant, options)) progress(`${account} has no more access to ${name}.`);
    });
}
