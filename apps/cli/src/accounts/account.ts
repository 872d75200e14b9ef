import { formatBytes, type AccountReport, type QuotaName, type UsageReport } from '@ebbtide/sdk';
import type { EbbCommand } from '../ebb-command';
import { codeOf } from '../failure';
import { duration, NONE } from '../flags';
import { connect } from '../gateway';
import { print, printData, progress, type Columns, type OutputOptions } from '../output';
import { confirm, type YesOptions } from '../prompts';
import { pollFor, type WaitOptions } from '../waiting';
import { addAdmissionCommands } from './admission';
import { associate } from './association';
import { person } from './login';

type Confirmable = WaitOptions & YesOptions;

const of = (used: number | string, limit: number | string | undefined): string =>
  limit === undefined ? `${used}` : `${used}/${limit}`;

const COLUMNS: Columns<AccountReport> = {
  ACCOUNT: ({ account }) => account,
  HANDLE: ({ handle }) => handle,
  STATE: ({ state }) => state,
  RENTING: ({ authorization }) => authorization,
  CLUSTERS: ({ used, quotas }) => of(used.clusters, quotas.clusters),
  AWAKE: ({ used, quotas }) => of(used.awakeClusters, quotas.awakeClusters),
  NODES: ({ used, quotas }) => of(used.nodes, quotas.nodes),
  PRICE: ({ used, quotas }) => of(used.pricePerHour, quotas.pricePerHour),
  '+STORAGE': ({ used, quotas }) =>
    `${Math.ceil(used.storage / 2 ** 20)}Mi${quotas.storage ? `/${quotas.storage}` : ''}`,
  '+VOLUMES': ({ used, quotas }) => of(formatBytes(used.volumes ?? 0), quotas.volumes),
  '+REQUESTS': ({ quotas }) => quotas.requestsPerSecond,
  '+AUTHORISED UNTIL': ({ authorizationExpiresAt }) => authorizationExpiresAt,
  ADMISSION: ({ admission }) => (admission === 'none' ? 'not admitted' : admission),
  ASSOCIATION: ({ association }) => association,
};

const QUOTA_FLAGS: Record<QuotaName, [flag: string, about: string]> = {
  clusters: ['--clusters <count>', 'the most clusters'],
  awakeClusters: ['--awake-clusters <count>', 'the most clusters that are awake at once'],
  nodes: ['--nodes <count>', 'the most nodes, in all its clusters'],
  pricePerHour: ['--price-per-hour <price>', 'the highest total price an hour of its nodes'],
  storage: ['--storage <size>', 'the most data that its clusters store in etcd, such as 2Gi'],
  volumes: ['--volumes <size>', 'the largest total size of its durable volumes, such as 100Gi'],
  requestsPerSecond: [
    '--requests-per-second <count>',
    'the most requests a second through each gateway replica',
  ],
};

export function addAccountCommands(program: EbbCommand): void {
  const account = program.subcommand('account', "manage your account, or as the operator anyone's");

  account
    .subcommand('associate', "become the operator's agent on the market, so that its bidders serve you")
    .option('--timeout <duration>', "how long to wait for the operator's endorsement", duration, '2m')
    .action(async ({ timeout }: WaitOptions) => {
      const gateway = await connect();
      await associate(gateway, (await gateway.getAccount()).account, timeout);
    });

  account
    .command('withdraw')
    .description('release all your nodes, and then withdraw the authorisation to rent in your name')
    .waitOptions('the authorisation is gone')
    .yesOption()
    .action(async (options: Confirmable) => {
      const gateway = await connect();
      await confirm('Release every node of all your clusters?', options);
      await gateway.withdrawAuthorization();
      await pollFor(
        options,
        'your nodes to be released',
        async () => (await gateway.getAccount()).authorization === 'None',
      );
      progress(
        `The authorisation is ${options.wait ? '' : 'being '}withdrawn. \`ebb login\` gives it again.`,
      );
    });

  account
    .command('delete')
    .description('release your nodes, and erase your clusters, volumes, secrets, backups, tokens and usage')
    .waitOptions('it is gone')
    .yesOption()
    .action(async (options: Confirmable) => {
      const gateway = await connect();
      const { account: did, handle = did, used, state } = await gateway.getAccount();
      if (state !== 'deleting') {
        await confirm(
          `Delete account ${handle} and its ${used.clusters} clusters, with their volumes, for good?`,
          options,
        );
        await gateway.deleteAccount();
      }
      await pollFor(options, 'the account to be deleted', () =>
        gateway.getAccount().then(throwIfLapsed, isRefusal),
      );
      progress(`Account ${handle} is ${options.wait ? '' : 'being '}deleted.`);
    });

  addOperatorCommands(account);

  program
    .subcommand('usage', 'show node hours, awake hours, cost, and the bytes of durable volumes')
    .option('--month <month>', 'such as 2026-01 (default: this one, in UTC)')
    .gatewayAction(async (gateway, { month, output }: OutputOptions & { month?: string }) => {
      const report = await gateway.getUsage(month);
      if (printData(report, { output })) return;
      const total = { name: `Total, ${report.month}`, id: '', deleted: false, ...report.total };
      const rows = report.clusters.length > 0 ? [...report.clusters, total] : [];
      print(rows, { output }, USAGE_COLUMNS, `Nothing was used in ${report.month}.`);
    });
}

const USAGE_COLUMNS: Columns<UsageReport['clusters'][number]> = {
  CLUSTER: ({ name, deleted }) => (deleted ? `${name} (deleted)` : name),
  'NODE HOURS': ({ nodeHours }) => nodeHours.toFixed(2),
  'AWAKE HOURS': ({ awakeHours }) => awakeHours.toFixed(2),
  COST: ({ cost }) => cost.toFixed(4),
  VOLUMES: ({ volumeBytes }) => formatBytes(volumeBytes),
  'VOLUMES USED': ({ volumeUsedBytes }) => formatBytes(volumeUsedBytes),
  '+ID': ({ id }) => id,
};

function throwIfLapsed({ authorization }: AccountReport): false {
  if (authorization === 'Lapsed')
    throw new Error(
      'Your nodes cannot be released, because your authorisation has lapsed. Sign in again, with `ebb login`.',
    );
  return false;
}

function isRefusal(error: unknown): true {
  if (codeOf(error) === 'unauthorized') return true;
  throw error;
}

function addOperatorCommands(account: EbbCommand): void {
  account
    .subcommand('list', 'as the operator: list every account')
    .gatewayAction(async (gateway, options: OutputOptions) =>
      print(await gateway.listAccounts(), options, COLUMNS),
    );

  const about = (name: string, description: string): EbbCommand =>
    account
      .subcommand(name, `as the operator: ${description}`)
      .argument('<handle>', 'a handle or a DID', person);

  addAdmissionCommands(about, COLUMNS);

  about('suspend', "release an account's nodes, and end its access in every cluster")
    .yesOption()
    .printingAction(async (who: string, options: OutputOptions & Confirmable) => {
      await confirm(`Release every node of ${who}, and end its shares?`, options);
      print(await (await connect()).updateAccount(who, { suspended: true }), options, COLUMNS);
    });

  about('resume', 'end a suspension').gatewayAction(async (gateway, who: string, options: OutputOptions) =>
    print(await gateway.updateAccount(who, { suspended: false }), options, COLUMNS),
  );

  const quota = about('quota', "set an account's quotas; the value `none` goes back to the installation's");
  for (const [flag, description] of Object.values(QUOTA_FLAGS)) quota.option(flag, description);
  quota.printingAction(
    async (who: string, { output, ...given }: OutputOptions & Partial<Record<QuotaName, string>>) => {
      const values = Object.entries(given).map(([name, text]) => {
        const isNumber = !['storage', 'volumes'].includes(name) && /^\d+(\.\d+)?$/.test(text);
        return [name, text === NONE ? null : isNumber ? Number(text) : text] as const;
      });
      if (values.length === 0)
        throw new Error('Give at least one quota to set. `ebb account quota --help` lists them.');
      const quotas = (await import('./quotas')).parseQuotas(Object.fromEntries(values));
      print(await (await connect()).updateAccount(who, { quotas }), { output }, COLUMNS);
    },
  );
}
