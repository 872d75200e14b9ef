import { basename, resolve } from 'node:path';
import { cacheDir } from '@ebbtide/toolchain';
import { dump } from 'js-yaml';
import { SETUP_DEFAULTS, type CommandLine } from '../command-line';
import { isLocal, type Config } from '../config';
import { loadConfig } from '../load-config';
import { Accounts } from './accounts';
import { checkCloud } from './cloud-checks';
import { writeFiles, type PlannedFile } from './files';
import { instructionsFor, type Outcome } from './instructions';
import { checkMachine, inspectMachine } from './machine-checks';
import { Questions } from './questions';
import { settingsOf, type FlagValues } from './settings';
import { ReadlineTerminal, type Terminal } from './terminal';
import { unitFor } from './unit';

export interface Surroundings {
  env: NodeJS.ProcessEnv;
  terminal: Terminal | undefined;
  print: (text: string) => void;
  /** The command that starts the bidder, without its flags. */
  program: string[];
}

/** Runs `ebb bidder setup` in this process. */
export async function runSetup(commandLine: CommandLine): Promise<void> {
  using terminal = process.stdin.isTTY && process.stderr.isTTY ? new ReadlineTerminal() : undefined;
  const print = (text: string): void => void process.stdout.write(`${text}\n`);
  await setUp(commandLine, { env: process.env, terminal, print, program: process.argv.slice(0, 2) });
}

/** Nothing is written until every check has passed. It installs nothing, and starts nothing. */
export async function setUp(commandLine: CommandLine, surroundings: Surroundings): Promise<void> {
  const { env, terminal, print, program } = surroundings;
  if (commandLine.errors.length > 0)
    throw new Error(commandLine.errors.map((error) => `${error}.`).join(' '));
  const paths = pathsOf(commandLine);
  const accounts = new Accounts(commandLine.flags);
  const questions = new Questions({ flags: commandLine.flags, env }, accounts, terminal);
  await questions.askAll();
  const config = loadConfig({ ...commandLine, file: undefined, flags: questions.flags }, questions.env);

  const machine = await inspectMachine(config);
  const findings = [...checkMachine(config, machine), ...(isLocal(config) ? [] : [await checkCloud(config)])];
  for (const { level, text } of findings) print(`${level.padEnd(6)} ${text}`);
  if (findings.some(({ level }) => level === 'fault'))
    throw new Error('A check found a fault, so nothing was written.');
  const nameOf = (did: string): string => accounts.nameOf(did);
  await accounts.checkSignIn(config.account.did, config.account.appPassword);
  print(`ok     The app password of ${nameOf(config.account.did)} works.`);

  const files = filesFor(config, questions.flags, paths, program);
  const written = await writeFiles(files, commandLine.flags.has('overwrite'), terminal);
  print(`\n${written.join('\n')}\n`);
  print(instructionsFor({ config, paths, hasSystemd: machine.hasSystemd, nameOf }));
}

function pathsOf({ file = SETUP_DEFAULTS.config, flags }: CommandLine): Outcome['paths'] {
  const unit = flags.get('unit')?.at(-1) ?? SETUP_DEFAULTS.unit;
  if (!/^\w[\w.-]{0,200}\.service$/.test(basename(unit)))
    throw new Error('--unit must name a file such as ebb-bidder.service.');
  if (!/^\P{Cc}{1,1000}\.ya?ml$/u.test(resolve(file)))
    throw new Error(
      '--config must name a file that ends in .yaml or .yml, by a path of at most 1000 characters.',
    );
  return { config: resolve(file), unit: resolve(unit) };
}

/** Secrets are copied beside the configuration file, so that it holds none and their modes are known to be safe. */
function filesFor(
  config: Config,
  flags: FlagValues,
  paths: Outcome['paths'],
  program: string[],
): PlannedFile[] {
  const secrets = [
    { flag: 'password-file', suffix: 'password', value: config.account.appPassword },
    ...(isLocal(config)
      ? []
      : [{ flag: 'token-file', suffix: 'token', value: config.digitalocean.readToken() }]),
  ].map(({ flag, suffix, value }) => ({
    flag,
    path: paths.config.replace(/ya?ml$/, suffix),
    content: `${value}\n`,
  }));
  const settings = settingsOf(
    new Map([...flags, ...secrets.map(({ flag, path }): [string, string[]] => [flag, [path]])]),
  );
  const command = [...program, '--config', paths.config];
  return [
    ...secrets.map(({ path, content }) => ({ path, content, mode: 0o600 })),
    { path: paths.config, content: dump(settings, { lineWidth: -1 }), mode: 0o644 },
    {
      path: paths.unit,
      content: unitFor({ command, stateDir: config.stateDir, cacheDir: cacheDir() }),
      mode: 0o644,
    },
  ];
}
