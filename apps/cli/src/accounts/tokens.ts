import { CLUSTER_RULES, type TokenReport } from '@ebbtide/sdk';
import type { Command } from 'commander';
import { checked } from '../flags';
import { clientOf, connect, findTarget } from '../gateway';
import { age, outputOption, print, printJson, progress, type Columns, type OutputOptions } from '../output';
import { askFor } from '../prompts';
import { person } from './login';

const COLUMNS: Columns<TokenReport> = {
  ID: ({ id }) => id,
  NAME: ({ name, current }) => (name ?? 'a sign-in') + (current ? ' (this one)' : ''),
  AGE: ({ createdAt }) => age(createdAt),
  EXPIRES: ({ expiresAt }) => expiresAt,
};

export function addTokenCommands(program: Command): void {
  const token = program.command('token').description('make, list and revoke tokens for EBB_TOKEN');

  token
    .command('create <name>')
    .description("print a new token, as for CI; it can use your clusters, but can't change your account")
    .option('--ttl <duration>', 'how long it lasts (default: 2160h)', (text) =>
      checked(CLUSTER_RULES.ttl, text),
    )
    .addOption(outputOption())
    .action(async (name: string, { ttl, output }: OutputOptions & { ttl?: string }) => {
      const made = await (await connect()).createToken({ name, ttl });
      if (output === 'json') printJson(made);
      else process.stdout.write(`${made.token}\n`);
    });

  token
    .command('list')
    .description('list your tokens and sign-ins')
    .addOption(outputOption())
    .action(async (options: OutputOptions) => print(await (await connect()).listTokens(), options, COLUMNS));

  token
    .command('revoke <name>')
    .description('end a token by its name, or a sign-in by its id')
    .addOption(outputOption())
    .action(async (name: string, { output }: OutputOptions) => {
      const revoked = await (await connect()).revokeToken(name);
      if (output === 'json') printJson(revoked);
      else progress(`Token ${name} is revoked.`);
    });

  token
    .command('sign-in', { isDefault: true })
    .description(
      'sign in with an app password from standard input, and print the token in place of storing it',
    )
    .argument('<handle>', 'a handle or a DID', person)
    .action(async (account: string) => {
      const target = await findTarget();
      if (!target) throw new Error("EBB_URL must be the installation's https:// URL.");
      const appPassword = await askFor('app password', 'secret');
      process.stdout.write(
        `${(await clientOf({ ...target, token: undefined }).signIn({ account, appPassword })).token}\n`,
      );
    });
}
