import { CLUSTER_RULES, OWNER_GRANT, ROLES, type GrantReport, type GrantRequest } from '@ebbtide/sdk';
import { Option, type Command } from 'commander';
import { checked } from '../flags';
import { connect, signedIn } from '../gateway';
import { outputOption, print, printJson, progress, type Columns, type OutputOptions } from '../output';
import { configPaths } from './config-file';
import { accessIn } from './entries';
import { checkReadable, merge } from './merge';
import { personalKubeconfig } from './plugin';
import { YamlText } from './yaml-text';

interface Options extends GrantRequest, OutputOptions {
  merge?: boolean;
}

const FORMS = ['NAME [options]', 'list NAME', 'revoke NAME GRANT'];

const COLUMNS: Columns<GrantReport> = {
  GRANT: ({ name }) => name,
  ROLE: ({ role }) => role,

  STATE: ({ expired }) => (expired ? 'expired' : 'active'),
  EXPIRES: ({ expiresAt }) => expiresAt ?? 'never',
  PERSON: ({ account }) => account,
};

export function addKubeconfigCommand(program: Command): void {
  // Not subcommands, because `list` and `revoke` are also names that a cluster can have.
  program
    .command('kubeconfig <words...>')
    .usage(FORMS.join('\n       ebb kubeconfig '))
    .description("print a kubeconfig for a cluster, list the cluster's grants, or revoke one")
    .option('--name <grant>', 'a self-contained kubeconfig for this grant, which is made if there is none')
    .addOption(new Option('--role <role>', "a new grant's rights (default: admin)").choices(ROLES))
    .option('--ttl <duration>', 'how long a new grant lasts (default: until it is revoked)', (text) =>
      checked(CLUSTER_RULES.ttl, text),
    )
    .option('--merge', "add it to kubectl's own kubeconfig, and don't print it")
    .addOption(outputOption())
    .action(async (words: string[], options: Options) => {
      const [first = '', cluster = '', grant = ''] = words;
      if (words.length === 1) return options.merge ? mergeGrant(first, options) : printGrant(first, options);
      const stray = (['name', 'role', 'ttl', 'merge'] as const).find((flag) => options[flag] !== undefined);
      if (first === 'list' && words.length === 2 && !stray) return list(cluster, options);
      if (first === 'revoke' && words.length === 3 && !stray) return revoke(cluster, grant, options);
      throw new Error(`It must be one of: ${FORMS.map((form) => `\`ebb kubeconfig ${form}\``).join(', ')}.`);
    });
}

/** A person gets short-lived tokens. A script that came with a token has no sign-in to get them by. */
async function issue(cluster: string, { name, role, ttl }: Options): Promise<string> {
  const target = await signedIn();
  const isPersonal = (name ?? role ?? ttl) === undefined && (target.installation || cluster.includes('@'));
  return isPersonal
    ? personalKubeconfig(target, cluster)
    : target.gateway.kubeconfig(cluster, { name, role, ttl });
}

async function printGrant(cluster: string, options: Options): Promise<void> {
  const kubeconfig = await issue(cluster, options);
  if (options.output === 'json') printJson(new YamlText(kubeconfig).value);
  else process.stdout.write(kubeconfig);
}

async function mergeGrant(cluster: string, options: Options): Promise<void> {
  const paths = configPaths(process.env);
  checkReadable(paths);
  const grant = options.name ?? OWNER_GRANT;
  const issued = new YamlText(await issue(cluster, options));
  const access = accessIn(issued, grant === OWNER_GRANT ? cluster : `${grant}@${cluster}`, grant);
  const { file, context, current, exposed } = await merge(paths, access);
  progress(`Context ${context} is in ${file}.`);
  progress(current ? 'It is the current one.' : `To switch to it: kubectl config use-context ${context}`);
  if (exposed && access.token)
    progress(`Other users can read ${file}, and with it the token. \`chmod 600\` stops that.`);
  if (options.output === 'json') printJson({ file, context, current });
}

async function list(cluster: string, options: Options): Promise<void> {
  const none = `Nobody has access to ${cluster}. \`ebb kubeconfig ${cluster}\` makes a grant.`;
  print(await (await connect()).listGrants(cluster), options, COLUMNS, none);
}

async function revoke(cluster: string, grant: string, options: Options): Promise<void> {
  const revoked = await (await connect()).revokeGrant(cluster, grant);
  if (options.output === 'json') printJson(revoked);
  else progress(`Grant ${grant} of cluster ${cluster} is revoked.`);
}
