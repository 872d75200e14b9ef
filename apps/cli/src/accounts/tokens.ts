import { CLUSTER_RULES, ROLES, type TokenReport, type TokenRequest, type TokenScope } from '@ebbtide/sdk';
import { InvalidArgumentError, Option } from 'commander';
import type { EbbCommand } from '../ebb-command';
import { matching } from '../flags';
import { clientOf, findTarget } from '../gateway';
import { age, print, printData, progress, type Columns, type OutputOptions } from '../output';
import { askFor, confirm, type YesOptions } from '../prompts';
import { didYouMean } from '../suggest';
import { plain } from '../text';
import { person } from './login';

const COLUMNS: Columns<TokenReport> = {
  ID: ({ id }) => id,
  NAME: ({ name, current }) => (name ?? 'a sign-in') + (current ? ' (this one)' : ''),
  AGE: ({ createdAt }) => age(createdAt),
  EXPIRES: ({ expiresAt }) => expiresAt,
  '+CREATED': ({ createdAt }) => createdAt,
  SCOPE: ({ scope }) => describeScope(scope),
};

interface CreateOptions extends Pick<TokenRequest, 'ttl' | 'role'> {
  cluster?: string[];
  ownClusters?: boolean;
  maxTtl?: string;
  prefix?: string;
}

export function describeScope(scope: TokenScope | undefined): string {
  if (!scope) return 'all clusters';
  const { role, clusters = [], ownClusters } = scope;
  return ownClusters
    ? `own clusters ${ownClusters.prefix}*, for at most ${ownClusters.maxTtl}`
    : `${role} in ${clusters.join(', ')}`;
}

/** A flag that could not take effect is refused, since ignoring it would give a wider token than was asked for. */
export function tokenRequestOf(name: string, options: CreateOptions): TokenRequest {
  const { ttl, cluster: clusters, role, ownClusters, maxTtl, prefix } = options;
  if (!ownClusters && (maxTtl ?? prefix) !== undefined)
    throw new Error('--max-ttl and --prefix need --own-clusters.');
  if (ownClusters && (clusters ?? role))
    throw new Error('Give either --own-clusters, or --cluster with --role.');
  if (ownClusters && !maxTtl) throw new Error('--own-clusters needs --max-ttl, such as --max-ttl 2h.');
  if (!clusters !== !role) throw new Error('--cluster and --role need each other.');
  return { name, ttl, clusters, role, ownClusters: maxTtl ? { maxTtl, prefix } : undefined };
}

export function addTokenCommands(program: EbbCommand): void {
  const token = program.subcommand('token', 'create, list and revoke tokens for EBB_TOKEN');

  token
    .command('create <name>')
    .description("print a new token, as for CI; it can use your clusters, but can't change your account")
    .option('--ttl <duration>', 'how long it lasts (default: 2160h)', matching(CLUSTER_RULES.ttl))
    .option(
      '--cluster <name>',
      'limit it to this cluster; may be repeated, and needs --role',
      (name: string, before: string[] | undefined) => [...(before ?? []), name],
    )
    .addOption(new Option('--role <role>', 'its role in those clusters').choices(ROLES))
    .option('--own-clusters', 'limit it to the clusters that it creates itself; needs --max-ttl')
    .option('--max-ttl <duration>', 'the longest that those clusters may last', matching(CLUSTER_RULES.ttl))
    .option('--prefix <text>', "what their names must start with (default: the token's name and a hyphen)")
    .gatewayAction(async (gateway, name: string, options: OutputOptions & CreateOptions) => {
      const made = await gateway.createToken(tokenRequestOf(name, options));
      if (!printData(made, options)) process.stdout.write(`${plain(made.token)}\n`);
    });

  token
    .subcommand('list', 'list your tokens and sign-ins')
    .gatewayAction(async (gateway, options: OutputOptions) =>
      print(await gateway.listTokens(), options, COLUMNS),
    );

  token
    .subcommand('revoke <name>', 'revoke a token by its name, or a sign-in by its id')
    .yesOption()
    .gatewayAction(async (gateway, name: string, options: OutputOptions & YesOptions) => {
      await confirm(`Revoke token ${name}?`, options);
      const revoked = await gateway.revokeToken(name);
      if (!printData(revoked, options)) progress(`Token ${name} is revoked.`);
    });

  token
    .command('sign-in', { isDefault: true })
    .description(
      'sign in with an app password from standard input, and print the token in place of storing it',
    )
    .argument('<handle>', 'a handle or a DID', (text) => {
      // This is the default subcommand, so it also receives misspelt subcommand names.
      const hint = didYouMean(
        text,
        token.commands.map((each) => each.name()),
      );
      if (hint && !text.includes('.'))
        throw new InvalidArgumentError(`It is neither a command nor a handle.${hint}`);
      return person(text);
    })
    .printingAction(async (account: string, options: OutputOptions) => {
      const target = await findTarget();
      if (!target) throw new Error("EBB_URL must be the installation's https:// URL.");
      const appPassword = await askFor('app password', 'secret');
      const reply = await clientOf({ ...target, token: undefined }).signIn({ account, appPassword });
      if (!printData(reply, options)) process.stdout.write(`${plain(reply.token)}\n`);
    });
}
