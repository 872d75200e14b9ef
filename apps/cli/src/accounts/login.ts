import { formatBytes, isPerson, messageOf, type AccountReport, type GatewayClient } from '@ebbtide/sdk';
import { InvalidArgumentError } from 'commander';
import type { EbbCommand } from '../ebb-command';
import { codeOf } from '../failure';
import { clientOf, findTarget, readCa, signedIn, type Target } from '../gateway';
import { print, printData, progress, type Columns, type OutputOptions } from '../output';
import { agrees, askFor, isInteractive } from '../prompts';
import { associate } from './association';
import { warnOfExpiry } from './expiry';
import { hasBrowser, signInByBrowser } from './browser';
import {
  INSTALLATION_PATTERN,
  named,
  readInstallations,
  writeInstallations,
  type Installation,
} from './installations';

interface LoginOptions extends OutputOptions {
  url?: string;
  caFile?: string;
  appPassword?: boolean;
  browser: boolean;
}

const COLUMNS: Columns<Omit<Installation, 'token'> & { name: string; current: boolean }> = {
  CURRENT: ({ current }) => (current ? '*' : ''),
  NAME: ({ name }) => name,
  URL: ({ url }) => url,
  ACCOUNT: ({ handle, account }) => handle ?? account,
  '+DID': ({ account }) => account,
};

export function person(text: string): string {
  const bare = text.replace(/^@/, '');
  if (!isPerson(bare))
    throw new InvalidArgumentError('It must be a handle, such as alice.example.com, or a DID.');
  return bare;
}

export function addLoginCommands(program: EbbCommand): void {
  program
    .subcommand('login', 'sign in to an installation with your atproto account')
    .argument('<handle>', 'your handle, or your DID', person)
    .option('--url <url>', 'the installation (default: EBB_URL, or the one in use)')
    .option('--ca-file <file>', "its certificate's CA, unless your system trusts it")
    .option('--no-browser', 'do not open a browser; print an address to open on any machine')
    .option('--app-password', 'use an app password, from the terminal or standard input, in place of OAuth')
    .printingAction(login);

  program.subcommand('logout', 'end this sign-in; clusters keep running').action(logout);

  program
    .subcommand('whoami', 'show who you are signed in as, and your quotas')
    .printingAction(async ({ output }: OutputOptions) => {
      const { gateway, url, installation } = await signedIn();
      const report = await gateway.getAccount();
      warnOfExpiry(report.authorizationWarning);
      if (printData({ ...report, url, installation }, { output })) return;
      const rows = { Account: report.account, Handle: report.handle, Installation: url, ...describe(report) };
      print(Object.entries(rows), { output }, { WHAT: ([what]) => what, IS: ([, value]) => value });
    });

  const installation = program.subcommand('installation', 'list your sign-ins, or switch between them');
  installation
    .subcommand('list', 'list the installations that you are signed in to')
    .printingAction((options: OutputOptions) => {
      const { all, current } = readInstallations();
      const rows = all.map(({ name, url, account, handle }) => ({
        name,
        url,
        account,
        handle,
        current: name === current,
      }));
      print(rows, options, COLUMNS, 'You are signed in to none. `ebb login HANDLE --url URL` adds one.');
    });
  installation
    .subcommand('use <name>', 'choose the installation that commands use')
    .action((name: string) => {
      const installations = readInstallations();
      writeInstallations({ ...installations, current: named(installations, name).name });
      progress(`Commands now go to ${name}.`);
      warnOfEnvironment();
    });
}

async function login(account: string, options: LoginOptions): Promise<void> {
  const target = await targetOf(options);
  const name = process.env['EBB_INSTALLATION'] || target.installation || new URL(target.url).host;
  if (!INSTALLATION_PATTERN.test(name))
    throw new Error(
      "An installation's name must be at most 259 letters, digits, dots, colons, hyphens or underscores.",
    );
  const anonymous = clientOf({ ...target, token: undefined });
  const { token, expiresAt, ...who } = options.appPassword
    ? await anonymous.signIn({ account, appPassword: await askFor('app password', 'secret') })
    : await signInByBrowser(anonymous, account, options.browser && hasBrowser());

  const { all } = readInstallations();
  const { origin: url } = new URL(target.url);
  const others = all.filter((each) => each.name !== name);
  writeInstallations({ current: name, all: [...others, { name, url, ca: target.ca, ...who, token }] });
  const replaced = all.find((each) => each.name === name);
  if (replaced)
    await clientOf(replaced)
      .signOut()
      .catch(() => undefined);
  progress(`Signed in to ${url} as ${who.handle ?? who.account}.`);
  warnOfEnvironment();
  printData({ installation: name, url, ...who, expiresAt }, options);
  const gateway = clientOf({ ...target, token });
  const until = (await gateway.getAccount().catch(() => undefined))?.authorizationExpiresAt;
  if (until)
    progress(`Nodes can be rented in your name until ${until.slice(0, 10)}. Sign in again before that day.`);
  await offerAssociation(gateway, who.account);
}

async function targetOf({ url, caFile }: LoginOptions): Promise<Target> {
  const { EBB_INSTALLATION: name, ...env } = process.env;
  const isKnown = readInstallations().all.some((each) => each.name === name);
  const found = await findTarget({
    ...env,
    ...(url ? { EBB_URL: url } : isKnown && { EBB_INSTALLATION: name }),
  });
  if (!found) throw new Error('Name the installation: `ebb login HANDLE --url https://HOST`.');
  const target = { ...found, ca: readCa(caFile, '--ca-file') ?? found.ca };
  clientOf(target, url ? '--url' : undefined);
  return target;
}

async function offerAssociation(gateway: GatewayClient, account: string): Promise<void> {
  const { state = 'not-needed', operator } = (await gateway.getAssociation().catch(() => undefined)) ?? {};
  if (state === 'associated' || state === 'not-needed') return;
  progress(
    `Bidders ignore accounts that they don't know. To be served as this installation's tenant, associate your account with its operator${operator ? `, ${operator}` : ''}. A bidder of your own needs no association.`,
  );
  if (isInteractive() && (await agrees('Do that now? It is public.')))
    await associate(gateway, account, '2m');
  else progress('`ebb account associate` does that.');
}

async function logout(): Promise<void> {
  const { gateway, installation, url } = await signedIn();
  if (!installation)
    throw new Error(
      'This token is from EBB_TOKEN or a local stack, not from `ebb login`. `ebb token revoke` ends one.',
    );
  await gateway.signOut().catch((error: unknown) => {
    if (codeOf(error) !== 'unauthorized')
      progress(
        `The gateway could not end the sign-in, so end it later with \`ebb token revoke\`. ${messageOf(error)}`,
      );
  });
  const { all, current } = readInstallations();
  const left = all.filter(({ name }) => name !== installation);
  writeInstallations({ current: current === installation ? left[0]?.name : current, all: left });
  progress(`Signed out of ${url}.`);
}

function warnOfEnvironment(): void {
  if (process.env['EBB_TOKEN'])
    progress('EBB_TOKEN is set, and takes precedence over this sign-in. Unset it, or pass --installation.');
}

const RENTING: Record<AccountReport['authorization'], string> = {
  Valid: 'authorised',
  Lapsed: 'lapsed: sign in again',
  Withdrawing: 'being withdrawn',
  None: 'not authorised: sign in again',
};

function describe({
  state,
  operator,
  admitted,
  authorization,
  quotas,
  used,
}: AccountReport): Record<string, string> {
  const of = (value: number | string, limit: number | string | undefined): string =>
    limit === undefined ? String(value) : `${value} of ${limit}`;
  return {
    State: operator ? `${state}, the operator` : admitted === false ? 'not admitted' : state,
    Renting: RENTING[authorization],
    Clusters: of(used.clusters, quotas.clusters),
    Awake: of(used.awakeClusters, quotas.awakeClusters),
    Nodes: of(used.nodes, quotas.nodes),
    'Price an hour': of(used.pricePerHour, quotas.pricePerHour),
    Storage: of(`${Math.ceil(used.storage / 2 ** 20)}Mi`, quotas.storage),
    Volumes: of(formatBytes(used.volumes ?? 0), quotas.volumes),
    'Requests a second': String(quotas.requestsPerSecond ?? 'no limit'),
  };
}
