import * as fs from 'node:fs';
import { join } from 'node:path';
import { allOf } from '@ebbtide/concurrency';
import { KubeClient, loadKubeconfig } from '@ebbtide/controller-kit';
import { CATALOG } from '@ebbtide/settings';
import type { MinorPrograms, StackPrograms } from '@ebbtide/toolchain';
import { writeCredentials, type StackSession } from './credentials';
import { INSTALL_ROOT, isPackaged, StackFolder } from './folder';
import { prepareGuestCache, type NodeFiles } from './guest-cache';
import { etcdAdmin, installResources } from './hosting-setup';
import { HOSTING_PREFIX, type StackProcesses } from './processes';
import type { StackRecord } from './record';
import { launch } from './supervision';
import { StackVault, VAULT_SNAPSHOT } from './vault';

// The steps of a start that a stack for trying things out and one that serves the public share.

export interface Start {
  folder: StackFolder;
  record: StackRecord;
  programs: StackPrograms;
  older: Record<string, MinorPrograms>;
  processes: StackProcesses;
  signal: AbortSignal;
}

export async function prepareFolder(
  { folder, record, programs, older }: Start,
  publicHost?: string,
): Promise<NodeFiles> {
  for (const name of StackFolder.SUBFOLDERS)
    fs.mkdirSync(join(folder.path, name), { recursive: true, mode: 0o700 });
  for (const path of [folder.specs('user'), folder.specs('root')]) fs.mkdirSync(path, { recursive: true });
  const nodeFiles = await prepareGuestCache(folder, programs, older);
  await writeCredentials(folder, record, publicHost);
  return nodeFiles;
}

/** What the services depend on. Returns the settings by which they reach the vault, unless the user gave those. */
export async function startDependencies(
  start: Start,
  passed: Record<string, string>,
): Promise<Record<string, string>> {
  const [vault] = await allOf([
    passed[CATALOG.vaultUrl.variable] ? {} : startVault(start),
    startHosting(start),
  ]);
  return vault;
}

/** Links the commands into one folder. */
export function filesForUsers({
  folder,
  programs,
}: Start): Pick<StackSession, 'caFile' | 'hostKubeconfig' | 'binFolder'> {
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
