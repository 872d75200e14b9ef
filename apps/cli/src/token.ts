import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline/promises';
import { Writable } from 'node:stream';
import { GatewayClient } from '@ebbtide/sdk';
import type { Command } from 'commander';

export function addTokenCommand(program: Command): void {
  program
    .command('token')
    .description(
      'sign in to EBB_URL with an app password from standard input, and print a token for EBB_TOKEN',
    )
    .argument('<did>', 'the account')
    .action(async (account: string) => {
      const { EBB_URL: url = '', EBB_CA_FILE: caFile } = process.env;
      if (URL.parse(url)?.protocol !== 'https:')
        throw new Error("EBB_URL must be the installation's https:// URL.");
      const client = new GatewayClient({ url, ca: caFile ? readFileSync(caFile, 'utf8') : undefined });
      const { token } = await client.signIn({ account, appPassword: await readPassword() });
      process.stdout.write(`${token}\n`);
    });
}

/** The first line. A terminal does not show it. */
async function readPassword(): Promise<string> {
  const terminal = process.stdin.isTTY;
  if (terminal) process.stderr.write('App password: ');
  const output = new Writable({ write: (_, __, done) => done() });
  const lines = createInterface({ input: process.stdin, output, terminal });
  const { value = '' } = (await lines[Symbol.asyncIterator]().next()) as { value?: string };
  lines.close();
  if (terminal) process.stderr.write('\n');
  if (value.trim() === '') throw new Error('Standard input must have the app password.');
  return value.trim();
}
