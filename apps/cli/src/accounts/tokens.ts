import { CLUSTER_RULES, type TokenReport } from '@ebbtide/sdk';
import { InvalidArgumentError } from 'commander';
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
};

export function addTokenCommands(program: EbbCommand): void {
  const token = program.subcommand('token', 'create, list and revoke tokens for EBB_TOKEN');

  token
    .command('create <name>')
    .description("print a new token, as for CI; it can use your clusters, but can't change your account")
    .option('--ttl <duration>', 'how long it lasts (default: 2160h)', matching(CLUSTER_RULES.ttl))
    .gatewayAction(async (gateway, name: string, { ttl, output }: OutputOptions & { ttl?: string }) => {
      const made = await gateway.createToken({ name, ttl });
      if (!printData(made, { output })) process.stdout.write(`${plain(made.token)}\n`);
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
