import * as fs from 'node:fs';
import { join } from 'node:path';
import { KubeClient, loadKubeconfig } from '@ebbtide/controller-kit';
import { allOf, writeState } from '@ebbtide/host';
import { GatewayClient, messageOf, SERVICES } from '@ebbtide/sdk';
import { CATALOG } from '@ebbtide/settings';
import {
  ensureOlderKubernetes,
  ensureSqlite,
  ensureStackPrograms,
  runAsRoot,
  say,
  withLock,
  type MinorPrograms,
  type StackPrograms,
} from '@ebbtide/toolchain';
import { ensureAccount } from './atproto-accounts';
import { readSession, writeCredentials, type StackSession } from './credentials';
import { stopEverything } from './down';
import { builtProgram, INSTALL_ROOT, StackFolder } from './folder';
import { prepareGuestCache } from './guest-cache';
import { etcdAdmin, installResources } from './hosting-setup';
import { passedSettings } from './passed-settings';
import { HOSTING_PREFIX, StackProcesses } from './processes';
import { ensureRecord, type LocalAccount, type StackRecord } from './record';
import { launch, startSupervisor } from './supervision';
import { StackVault, VAULT_SNAPSHOT } from './vault';

export interface UpOptions {
  bidders: number;
  egress: boolean;
  /** Stops the start, and takes down what it had brought up. */
  signal: AbortSignal;
}

/** A start failed, and so did taking it down. */
export class LeftRunningError extends Error {}

interface Start extends UpOptions {
  folder: StackFolder;
  record: StackRecord;
  programs: StackPrograms;
  older: Record<string, MinorPrograms>;
  processes: StackProcesses;
}

/** Starts the stack, which then runs by itself. If it fails, nothing is left running. */
export async function up(
  folder: StackFolder,
  options: UpOptions,
): Promise<{ session: StackSession; wasUp: boolean }> {
  const passed = passedSettings(process.env);
  const found = await ensureStackPrograms();
  // They may have been found through a stack's own links, which go with that stack.
  const programs = { ...found, kubectl: fs.realpathSync(found.kubectl), helm: fs.realpathSync(found.helm) };
  const older = await ensureOlderKubernetes();
  await ensureSqlite(INSTALL_ROOT);
  const work = async (): Promise<{ session: StackSession; wasUp: boolean }> => {
    const running = readSession(folder);
    if (running) return { session: requireSameFlags(folder, running, options), wasUp: true };
    const record = await ensureRecord(folder);
    // What a crash left behind.
    await stopEverything(folder);
    const processes = new StackProcesses(folder, record, programs);
    const conflict = await processes.network.conflict(options.bidders);
    if (conflict) throw new Error(`${conflict} Stop what uses it, or start another stack with --dir.`);
    try {
      return {
        session: await start({ ...options, folder, record, programs, older, processes }, passed),
        wasUp: false,
      };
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
  { bidders, egress }: UpOptions,
): StackSession {
  if (running.bidders === bidders && running.egress === egress) return running;
  const flags = `--bidders ${running.bidders}${running.egress ? '' : ' --no-egress'}`;
  throw new Error(
    `The stack in ${folder.path} is already up, with ${flags}. To change that, run \`ebb local down\` first.`,
  );
}

async function start(context: Start, passed: Record<string, string>): Promise<StackSession> {
  const { folder, record, programs, processes, signal, bidders, egress } = context;
  for (const name of StackFolder.SUBFOLDERS)
    fs.mkdirSync(join(folder.path, name), { recursive: true, mode: 0o700 });
  for (const path of [folder.specs('user'), folder.specs('root'), folder.data('pds')])
    fs.mkdirSync(path, { recursive: true });
  const nodeFiles = await prepareGuestCache(folder, programs, context.older);
  await writeCredentials(folder, record);
  signal.throwIfAborted();
  const helper = [process.execPath, builtProgram('local-stack', 'root'), 'up', folder.path];
  await runAsRoot(
    "make the guests' bridge and run the bidders, which boot guests in namespaces. The rest runs as you",
    helper,
  );
  startSupervisor(folder, 'user');

  say('Starting etcd, the hosting API server, NATS, the vault, the PLC and the PDS');
  const [[local, ...providers], vault] = await allOf([
    startAtproto(context),
    passed[CATALOG.vaultUrl.variable] ? {} : startVault(context),
    startHosting(context),
  ]);
  say(`Starting the services and ${bidders} ${bidders === 1 ? 'bidder' : 'bidders'}`);
  const settings = {
    ...passed,
    ...vault,
    ...processes.settings(
      nodeFiles,
      local.did,
      providers.map(({ did }) => did),
    ),
  };
  await allOf([
    ...SERVICES.map((name) => launch(folder, 'user', processes.service(name, settings), signal)),
    ...providers.map((account, index) =>
      launch(folder, 'root', processes.bidder(index, account, local.did, egress), signal),
    ),
  ]);

  const url = `https://${processes.network.address('gateway')}`;
  const { token } = await new GatewayClient({ url, ca: record.ca.cert }).signIn({
    account: local.did,
    appPassword: local.appPassword,
  });
  const binFolder = folder.run('bin');
  fs.mkdirSync(binFolder);
  const commands = { kubectl: programs.kubectl, helm: programs.helm, ebb: join(INSTALL_ROOT, 'bin/ebb') };
  for (const [name, path] of Object.entries(commands)) fs.symlinkSync(path, join(binFolder, name));
  const files = {
    caFile: folder.run('pki/ca.crt'),
    hostKubeconfig: folder.run('host.kubeconfig'),
    binFolder,
  };
  const session = { url, token, account: local.did, ...files, bidders, egress };
  signal.throwIfAborted();
  writeState(folder.run('session.json'), session);
  return session;
}

async function startHosting({ folder, record, processes, signal }: Start): Promise<void> {
  const etcd = await etcdAdmin(record);
  await allOf([
    launch(folder, 'user', processes.etcd(), signal, () => etcd.isHealthy()),
    launch(folder, 'user', processes.nats(), signal),
  ]);
  await etcd.enableAuthentication();
  await etcd.confine('hosting', HOSTING_PREFIX);
  const api = new KubeClient(loadKubeconfig(folder.run('host.kubeconfig')));
  try {
    await launch(folder, 'user', processes.hostingApiServer(), signal, () => api.isReady());
    await installResources(api, CATALOG.namespace.fallback?.value ?? '', signal);
  } finally {
    api.close();
  }
}

/** Returns the settings by which the secrets service reaches it. */
async function startVault({ folder, processes, signal }: Start): Promise<Record<string, string>> {
  // What is there is of a restore that was cut off.
  if (fs.existsSync(folder.data(VAULT_SNAPSHOT)))
    fs.rmSync(folder.data('vault'), { recursive: true, force: true });
  fs.mkdirSync(folder.data('vault'), { recursive: true, mode: 0o700 });
  await launch(folder, 'user', processes.vault(), signal);
  const vault = new StackVault(folder);
  return {
    EBBTIDE_VAULT_URL: vault.url,
    EBBTIDE_VAULT_CA_CERT: folder.run('pki/vault-ca.crt'),
    EBBTIDE_VAULT_TOKEN: await vault.open(signal),
  };
}

/** Returns the local account, and then each bidder's. */
async function startAtproto({
  folder,
  record,
  processes,
  signal,
  bidders,
}: Start): Promise<[LocalAccount, ...LocalAccount[]]> {
  await allOf([
    launch(folder, 'user', processes.plc(), signal),
    launch(folder, 'user', processes.pds(), signal),
  ]);
  const accounts: [LocalAccount, ...LocalAccount[]] = [await ensureAccount(folder, record, 'local')];
  for (let number = 1; number <= bidders; number++)
    accounts.push(await ensureAccount(folder, record, `bidder-${number}`));
  return accounts;
}
