import { CLUSTER_RULES, ROLES, type GrantReport } from '@ebbtide/sdk';
import { Option } from 'commander';
import type { EbbCommand } from '../ebb-command';
import { matching } from '../flags';
import { connect } from '../gateway';
import { print, printData, progress, type Columns } from '../output';
import { confirm } from '../prompts';
import { didYouMean } from '../suggest';
import type { Options } from './issue';

const FORMS = ['NAME [options]', 'list NAME', 'revoke NAME GRANT'];

const COLUMNS: Columns<GrantReport> = {
  GRANT: ({ name }) => name,
  ROLE: ({ role }) => role,

  STATE: ({ expired }) => (expired ? 'expired' : 'active'),
  EXPIRES: ({ expiresAt }) => expiresAt ?? 'never',
  PERSON: ({ account }) => account,
};

export function addKubeconfigCommand(program: EbbCommand): void {
  // Not subcommands, because `list` and `revoke` are also names that a cluster can have.
  program
    .command('kubeconfig <words...>')
    .usage(FORMS.join('\n       ebb kubeconfig '))
    .description("print a kubeconfig for a cluster, list the cluster's grants, or revoke one")
    .option(
      '--name <grant>',
      'print a self-contained kubeconfig for this grant, and create the grant if needed',
    )
    .addOption(new Option('--role <role>', "a new grant's rights (default: admin)").choices(ROLES))
    .option(
      '--ttl <duration>',
      'how long a new grant lasts (default: until it is revoked)',
      matching(CLUSTER_RULES.ttl),
    )
    .option('--merge', "add it to kubectl's own kubeconfig, and don't print it")
    .yesOption()
    .printingAction(async (words: string[], options: Options) => {
      const [first = '', cluster = '', grant = ''] = words;
      if (words.length === 1) {
        const { mergeGrant, printGrant } = await import('./issue');
        return options.merge ? mergeGrant(first, options) : printGrant(first, options);
      }
      const stray = (['name', 'role', 'ttl', 'merge'] as const).find((flag) => options[flag] !== undefined);
      if (first === 'list' && words.length === 2 && !stray) return list(cluster, options);
      if (first === 'revoke' && words.length === 3 && !stray) return revoke(cluster, grant, options);
      throw new Error(
        `It must be one of: ${FORMS.map((form) => `\`ebb kubeconfig ${form}\``).join(', ')}.${didYouMean(first, ['list', 'revoke'])}`,
      );
    });
}

async function list(cluster: string, options: Options): Promise<void> {
  const none = `Nobody has access to ${cluster}. \`ebb kubeconfig ${cluster}\` makes a grant.`;
  print(await (await connect()).listGrants(cluster), options, COLUMNS, none);
}

async function revoke(cluster: string, grant: string, options: Options): Promise<void> {
  const gateway = await connect();
  await confirm(`Revoke grant ${grant} of cluster ${cluster}, and end its kubeconfigs?`, options);
  const revoked = await gateway.revokeGrant(cluster, grant);
  if (!printData(revoked, options)) progress(`Grant ${grant} of cluster ${cluster} is revoked.`);
}
