import * as fs from 'node:fs';
import { allOf } from '@ebbtide/concurrency';
import { readState, writeState } from '@ebbtide/files';
import { measureDisk } from '@ebbtide/sandbox';
import { GatewayClient, messageOf, SERVICES } from '@ebbtide/sdk';
import { parseMinors, runAsRoot, say, withLock } from '@ebbtide/toolchain';
import { ensureAccount, hasOfferedSince } from './atproto-accounts';
import { ensureAtproto } from './atproto-packages';
import { readSession, type StackSession } from './credentials';
import { stopEverything } from './down';
import { prepareVms, VM_GRACES } from './drivers';
import { helperCommand, type StackFolder } from './folder';
import { filesForUsers, prepareFolder, startDependencies, type StartContext } from './start-steps';
import { ensureStackKubernetes, minorsFor } from './kubernetes';
import { nodeDiskFor } from './node-disk';
import { passedSettings } from './passed-settings';
import { StackProcesses, type BidderOptions } from './processes';
import { ensureRecord, readRecord, type LocalAccount, type StackRecord } from './record';
import { launch, startSupervisor } from './supervision';
import { vaultProgram } from './vault-program';

export interface UpOptions extends BidderOptions {
  bidders: number;
  /** Minor versions to offer, separated by commas, besides those that the stack has had. */
  kubernetes?: string;
  /** Stops the start, and takes down what it had brought up. */
  signal: AbortSignal;
}

/** The start failed, and so did stopping what had been started. */
export class LeftRunningError extends Error {}

interface Started {
  session: StackSession;
  wasUp: boolean;
}

/** Starts the stack, which then runs by itself. If it fails, nothing is left running. */
export async function up(folder: StackFolder, options: UpOptions): Promise<Started> {
  const passed = passedSettings(process.env);
  await ensureStackKubernetes(minorsFor(readState<StackRecord>(folder.record), options.kubernetes));
  await ensureAtproto();
  if (options.driver === 'qemu') await prepareVms();
  return bringUp(folder, options, (context) => start({ ...options, ...context }, passed));
}

/** Starts the stack unless it is already up. A lock prevents concurrent starts in the same folder. */
export async function bringUp(
  folder: StackFolder,
  options: UpOptions,
  start: (context: StartContext) => Promise<StackSession>,
): Promise<Started> {
  const work = async (): Promise<Started> => {
    const running = readSession(folder);
    if (running) return { session: requireSameFlags(folder, running, options), wasUp: true };
    const minors = minorsFor(readState<StackRecord>(folder.record), options.kubernetes);
    const kubernetes = await ensureStackKubernetes(minors);
    const record = await ensureRecord(folder, minors);
    // Cleans up whatever a crash left behind.
    await stopEverything(folder);
    const vault = vaultProgram(process.env) ?? kubernetes.programs.vault;
    const processes = new StackProcesses(folder, record, { ...kubernetes.programs, vault });
    const conflict = await processes.network.conflict(options.bidders);
    if (conflict) throw new Error(`${conflict} Stop what uses it, or start another stack with --dir.`);
    try {
      const session = await start({ folder, record, ...kubernetes, processes, signal: options.signal });
      return { session, wasUp: false };
    } catch (error) {
      await stopEverything(folder).catch((cause: unknown) => {
        throw new LeftRunningError(
          `${messageOf(error)}\nWhat was started could not be stopped: ${messageOf(cause)} Run \`ebb local down\`.`,
        );
      });
      throw error;
    }
  };
  return withLock(`stack ${folder.path}`, work, options.signal);
}

function requireSameFlags(
  folder: StackFolder,
  running: StackSession,
  { bidders, egress, driver = 'sandbox', recordsOnly = false, kubernetes }: UpOptions,
): StackSession {
  if (!running.account)
    throw new Error(
      `The stack in ${folder.path} is already running as a single-host installation. \`ebb local down\` stops it.`,
    );
  const offered = minorsFor(readRecord(folder));
  const lacking = (kubernetes ? parseMinors(kubernetes) : []).find((minor) => !offered.includes(minor));
  if (lacking)
    throw new Error(
      `The stack in ${folder.path} is already up, without Kubernetes ${lacking}. To add it, run \`ebb local down\` first.`,
    );
  const { driver: runningDriver = 'sandbox', recordsOnly: isRecordsOnly = false } = running;
  if (
    running.bidders === bidders &&
    running.egress === egress &&
    runningDriver === driver &&
    isRecordsOnly === recordsOnly
  )
    return running;
  const flags = `--bidders ${running.bidders}${running.egress ? '' : ' --no-egress'}${runningDriver === 'qemu' ? ' --driver qemu' : ''}${isRecordsOnly ? ' --records-only' : ''}`;
  throw new Error(
    `The stack in ${folder.path} is already up, with ${flags}. To change that, run \`ebb local down\` first.`,
  );
}

async function start(
  context: StartContext & UpOptions,
  passed: Record<string, string>,
): Promise<StackSession> {
  const { folder, record, processes, signal, bidders, egress, driver, recordsOnly } = context;
  const nodeFiles = await prepareFolder(context);
  fs.mkdirSync(folder.data('pds'), { recursive: true });
  signal.throwIfAborted();
  startSupervisor(folder, 'user');
  const helper = helperCommand('root', 'up', folder.path);
  await runAsRoot(
    "make the guests' bridge and the control planes' cgroup, and run the bidders, which boot the guests. The rest runs as you",
    helper,
  );

  say('Starting etcd, the hosting API server, NATS, the vault, the PLC and the PDS');
  const [[local, ...providers], vault] = await allOf([
    startAtproto(context),
    startDependencies(context, passed),
  ]);
  say(`Starting the services and ${bidders} ${bidders === 1 ? 'bidder' : 'bidders'}`);
  const settings = {
    ...(driver === 'qemu' && VM_GRACES),
    EBBTIDE_NODE_DISK: nodeDiskFor(measureDisk(folder.data('bidders')).roomMiB, driver),
    ...(recordsOnly && { EBBTIDE_MARKET_STREAMS: processes.pdsStream }),
    ...passed,
    ...vault,
    ...processes.settings(nodeFiles),
    ...processes.localSettings(local, providers),
  };
  const startedAt = Date.now();
  await allOf([
    ...SERVICES.map((name) => launch(folder, 'user', processes.service(name, settings), signal)),
    ...providers.map((account, index) =>
      launch(
        folder,
        'root',
        processes.bidder(index, account, local.did, context),
        signal,
        // Such a bidder opens no port that could signal its readiness.
        recordsOnly ? () => hasOfferedSince(record, account.did, startedAt) : undefined,
      ),
    ),
  ]);

  const url = `https://${processes.network.address('gateway')}`;
  const { token } = await new GatewayClient({ url, ca: record.ca.cert }).signIn({
    account: local.did,
    appPassword: local.appPassword,
  });
  const { plcUrl } = processes;
  const session = {
    url,
    token,
    account: local.did,
    plcUrl,
    ...filesForUsers(context),
    bidders,
    egress,
    driver,
    recordsOnly,
  };
  signal.throwIfAborted();
  writeState(folder.run('session.json'), session);
  return session;
}

/** Returns the local account, and then each bidder's. */
async function startAtproto(context: StartContext & UpOptions): Promise<[LocalAccount, ...LocalAccount[]]> {
  const { folder, record, processes, signal, bidders } = context;
  await allOf([processes.plc(), processes.pds()].map((each) => launch(folder, 'user', each, signal)));
  const accounts: [LocalAccount, ...LocalAccount[]] = [await ensureAccount(folder, record, 'local')];
  for (let number = 1; number <= bidders; number++)
    accounts.push(await ensureAccount(folder, record, `bidder-${number}`));
  return accounts;
}
