import * as fs from 'node:fs';
import { join } from 'node:path';
import { allOf } from '@ebbtide/concurrency';
import { KubeClient, loadKubeconfig } from '@ebbtide/controller-kit';
import { CATALOG } from '@ebbtide/settings';
import { writeCredentials, type PublicNames, type StackSession } from './credentials';
import { INSTALL_ROOT, isPackaged, StackFolder } from './folder';
import { prepareGuestCache, type NodeFiles } from './guest-cache';
import { etcdAdmin, installResources } from './hosting-setup';
import type { StackKubernetes } from './kubernetes';
import { HOSTING_PREFIX, type StackProcesses } from './processes';
import type { StackRecord } from './record';
import { launch } from './supervision';
import { StackVault, VAULT_SNAPSHOT } from './vault';

// The start-up steps that a local stack and a single-host installation have in common.

export interface StartContext extends StackKubernetes {
  folder: StackFolder;
  record: StackRecord;
  processes: StackProcesses;
  signal: AbortSignal;
}

export async function prepareFolder(
  { folder, record, ...kubernetes }: StartContext,
  names?: PublicNames,
): Promise<NodeFiles> {
  for (const name of StackFolder.SUBFOLDERS)
    fs.mkdirSync(join(folder.path, name), { recursive: true, mode: 0o700 });
  for (const path of [folder.specs('user'), folder.specs('root')]) fs.mkdirSync(path, { recursive: true });
  const nodeFiles = await prepareGuestCache(folder, kubernetes);
  await writeCredentials(folder, record, names);
  return nodeFiles;
}

/**
 * Starts etcd, NATS, the hosting API server and, unless the user has their own, the vault. Returns the vault's
 * settings.
 */
export async function startDependencies(
  start: StartContext,
  passed: Record<string, string>,
): Promise<Record<string, string>> {
  const [vault] = await allOf([
    passed[CATALOG.vaultUrl.variable] ? {} : startVault(start),
    startHosting(start),
  ]);
  return vault;
}

/** Links kubectl, helm and ebb into one folder, and returns the paths that a user needs. */
export function filesForUsers({
  folder,
  programs,
}: StartContext): Pick<StackSession, 'caFile' | 'hostKubeconfig' | 'binFolder'> {
  const binFolder = folder.run('bin');
  fs.mkdirSync(binFolder);
  const commands = {
    kubectl: programs.kubectl,
    helm: programs.helm,
    ebb: join(INSTALL_ROOT, isPackaged() ? 'bin/ebb.cjs' : 'bin/ebb'),
  };
  for (const [name, path] of Object.entries(commands)) fs.symlinkSync(path, join(binFolder, name));
  return { caFile: folder.run('pki/ca.crt'), hostKubeconfig: folder.run('host.kubeconfig'), binFolder };
}

async function startHosting({ folder, record, processes, signal }: StartContext): Promise<void> {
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

async function startVault({ folder, processes, signal }: StartContext): Promise<Record<string, string>> {
  // While the snapshot file exists, any vault data is left over from an interrupted restore.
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
