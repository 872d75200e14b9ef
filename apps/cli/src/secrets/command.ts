import { isUtf8 } from 'node:buffer';
import type { SecretContent, SecretVersion } from '@ebbtide/sdk';
import type { EbbCommand } from '../ebb-command';
import { connect } from '../gateway';
import { age, print, printData, progress, wholeNumber, type Columns, type OutputOptions } from '../output';
import { confirm, type YesOptions } from '../prompts';
import { plain, plainLines, toJson } from '../text';
import type { Sources } from './sources';

type SetOptions = OutputOptions & Omit<Sources, 'pairs'> & { replace?: true };
type GetOptions = OutputOptions & { version?: number };
type DeleteOptions = OutputOptions & YesOptions & { purge?: true };

const COLUMNS: Columns<SecretVersion> = {
  PATH: ({ path }) => path,
  VERSION: ({ version }) => version,
  STATE: ({ deleted }) => (deleted ? 'deleted' : 'stored'),
  AGE: ({ createdAt }) => age(createdAt),
  '+CREATED': ({ createdAt }) => createdAt,
};

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];
const versionNumber = wholeNumber(1, Number.MAX_SAFE_INTEGER);

export function addSecretCommands(program: EbbCommand): void {
  const secret = program.subcommand('secret', "keep secrets in a cluster's vault, without waking it");

  secret
    .command('set <cluster> <path> [KEY=VALUE...]')
    .description('store keys at a path, and keep its other keys; KEY=- reads standard input')
    .option('--from-file <[KEY=]file>', "a file's bytes, under KEY or its name", repeated)
    .option('--from-env-file <file>', 'each KEY=VALUE line of a file, or of standard input for -', repeated)
    .option('--replace', 'drop the keys that are not given')
    .printingAction(async (name: string, path: string, pairs: string[], options: SetOptions) => {
      const entries = await (await import('./sources')).entriesOf({ ...options, pairs });
      const gateway = await connect();
      print(await gateway.setSecret(name, { path, entries, replace: options.replace }), options, COLUMNS);
      for (const { key, base64 } of entries)
        if (!isUtf8(Buffer.from(base64, 'base64')))
          progress(`${key} is not text, so its remoteRef needs "decodingStrategy: Base64".`);
    });

  secret
    .subcommand('get <cluster> <path> [key]', "show a secret, or print one key's bytes just as they are")
    .option('--version <number>', 'an earlier version', versionNumber)
    .gatewayAction(
      async (gateway, name: string, path: string, key: string | undefined, options: GetOptions) => {
        const content = await gateway.getSecret(name, { path, version: options.version });
        const values = content.entries
          .filter((entry) => key === undefined || entry.key === key)
          .map((entry) => ({ key: entry.key, bytes: Buffer.from(entry.base64, 'base64') }));
        if (values.length === 0 && key !== undefined)
          throw new Error(`The secret ${path} has no key ${key}.`);
        if (printData(asJson(content, values), options)) return;
        if (key === undefined)
          print(values, options, { KEY: (each) => each.key, VALUE: ({ bytes }) => shown(bytes) });
        else
          for (const { bytes } of values)
            process.stdout.write(process.stdout.isTTY ? forTerminal(bytes) : bytes);
      },
    );

  secret
    .subcommand('list <cluster>', "list a cluster's secrets, without their values")
    .option('--deleted', 'include deleted secrets that a rollback can restore')
    .gatewayAction(async (gateway, name: string, options: OutputOptions & { deleted?: true }) => {
      const listed = (await gateway.listSecrets(name)).filter(({ deleted }) => options.deleted ?? !deleted);
      print(listed, options, COLUMNS, `Cluster ${name} has no secrets. \`ebb secret set\` stores one.`);
    });

  secret
    .command('delete <cluster> <path> [keys...]')
    .description('delete a secret or some of its keys; a rollback undoes it')
    .option('--purge', 'erase every version for good')
    .yesOption()
    .gatewayAction(async (gateway, name: string, path: string, keys: string[], options: DeleteOptions) => {
      const what = `${keys.length > 0 ? `${keys.join(', ')} from ` : ''}the secret ${path} of ${name}`;
      await confirm(options.purge ? `Erase every version of ${what}, for good?` : `Delete ${what}?`, options);
      const deletion = { path, keys: keys.length > 0 ? keys : undefined, purge: options.purge };
      print(await gateway.deleteSecret(name, deletion), options, COLUMNS);
    });

  secret
    .subcommand('history <cluster> <path>', "list a secret's versions")
    .gatewayAction(async (gateway, name: string, path: string, options: OutputOptions) =>
      print(await gateway.secretHistory(name, path), options, COLUMNS),
    );

  secret
    .subcommand('rollback <cluster> <path>', 'make an earlier version the newest again')
    .argument('[version]', 'the version to restore (default: the one before the last change)', versionNumber)
    .gatewayAction(
      async (gateway, name: string, path: string, version: number | undefined, options: OutputOptions) => {
        version ??= beforeLastChange(await gateway.secretHistory(name, path));
        print(await gateway.rollBackSecret(name, { path, version }), options, COLUMNS);
      },
    );
}

function beforeLastChange(history: SecretVersion[]): number {
  const wanted = history.at(-1)?.deleted ? history.at(-1) : history.at(-2);
  if (!wanted) throw new Error('The secret has only one version.');
  return wanted.version;
}

/** Lays the values out as a ConfigMap does: text under `data`, and anything else in base64 under `binaryData`. */
function asJson(
  { path, version, createdAt }: SecretContent,
  values: { key: string; bytes: Buffer }[],
): object {
  const where = (isText: boolean): object =>
    Object.fromEntries(
      values
        .filter(({ bytes }) => isUtf8(bytes) === isText)
        .map(({ key, bytes }) => [key, bytes.toString(isText ? 'utf8' : 'base64')]),
    );
  return { path, version, createdAt, data: where(true), binaryData: where(false) };
}

function shown(bytes: Buffer): string {
  const text = bytes.toString();
  if (!isUtf8(bytes)) return `(${bytes.length} bytes)`;
  return plain(text) === text && text.trim() === text && text !== '' ? text : toJson(text);
}

function forTerminal(bytes: Buffer): string {
  return `${isUtf8(bytes) ? plainLines(bytes.toString().replace(/\n$/, '')) : shown(bytes)}\n`;
}
