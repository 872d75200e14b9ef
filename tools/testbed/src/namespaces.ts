import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { allOf, pollUntil } from '@ebbtide/concurrency';
import { isNodeReady, KubeClient, loadKubeconfig, Nodes, PersistentVolumes } from '@ebbtide/controller-kit';
import { lastLines, listFolder, writeAtomically } from '@ebbtide/files';
import { writeArchive } from '@ebbtide/images';
import {
  builtProgram,
  ensureRecord,
  launch,
  prepareGuestCache,
  StackFolder,
  StackProcesses,
  startSupervisor,
  stopEverything,
  writeCredentials,
  type StackRecord,
} from '@ebbtide/local-stack';
import { issue } from '@ebbtide/pki';
import { defaultMinor, ensureStackPrograms, runAsRoot, type StackPrograms } from '@ebbtide/toolchain';
import { LOCAL_REGISTRY, type MakeCluster } from './hosting-cluster';
import { nodeSpec, planNodes, VOLUMES, type PlannedNode } from './node-spec';

const NODES_LIMIT_MS = 180_000;

/**
 * A real cluster of two kubelets, each in a sandbox, made from a local stack's parts. Its control plane runs on
 * this machine, and `ebb local down --dir` removes what a killed run left. It enforces no NetworkPolicy.
 */
export const clusterInNamespaces: MakeCluster = async (path, images, signal) => {
  const folder = new StackFolder(join(path, 'hosting'));
  const [programs, record] = [await ensureStackPrograms(), await ensureRecord(folder, [defaultMinor()])];
  const processes = new StackProcesses(folder, record, programs);
  const kubeconfig = folder.run('host.kubeconfig');
  const remove = (): Promise<void> => stopEverything(folder);
  try {
    for (const each of [folder.specs('user'), folder.specs('root'), folder.data()])
      fs.mkdirSync(each, { recursive: true });
    await writeCredentials(folder, record);
    await runAsRoot("make the hosting nodes' bridge", [
      process.execPath,
      builtProgram('local-stack', 'root'),
      'up',
      folder.path,
    ]);
    startSupervisor(folder, 'user');
    const api = new KubeClient(loadKubeconfig(kubeconfig));
    const nodes = planNodes(processes.network.bridgeAddress);
    const fillCache = async (): Promise<void> => {
      const all = await images;
      await prepareGuestCache(folder, { newest: defaultMinor(), programs, older: {} });
      for (const image of all)
        await writeArchive(
          folder.run('guest-cache/images', `${image.name}-${image.tag}.tar`),
          LOCAL_REGISTRY,
          image,
        );
    };
    await allOf([startControlPlane(folder, record, programs, processes, api, signal), fillCache()]);

    const [bundle = ''] = listFolder(folder.run('guest-cache/sha256'));
    const guests = await allOf(
      nodes.map(async (node) => ({
        id: randomBytes(6).toString('hex'),
        spec: await nodeSpec({ node, nodes, folder, ca: record.ca, bundle, network: processes.network }),
      })),
    );
    // Among the bidders' guests, so that `down` ends them.
    const guestsDir = folder.data('bidders/hosting/guests');
    fs.mkdirSync(guestsDir, { recursive: true });
    writeAtomically(folder.run('nodes.json'), JSON.stringify({ guestsDir, guests }));
    await runAsRoot('boot the hosting nodes', [
      process.execPath,
      builtProgram('testbed', 'boot-nodes'),
      folder.run('nodes.json'),
    ]);
    await offerVolumes(api, nodes);
    const areReady = async (): Promise<boolean> =>
      (await api.list(Nodes)).items.filter(isNodeReady).length === nodes.length;
    if (!(await pollUntil(areReady, { timeoutMs: NODES_LIMIT_MS, intervalMs: 250, signal }))) {
      const consoles = guests.map(({ id }) => lastLines(join(guestsDir, id, 'console.log'), 20));
      throw new Error(
        `The hosting nodes did not become Ready. Their consoles end with:\n${consoles.join('\n')}`,
      );
    }
    api.close();
    return {
      kind: 'namespaces',
      kubeconfig,
      address: nodes[0]?.address ?? '',
      registry: LOCAL_REGISTRY,
      remove,
    };
  } catch (error) {
    await remove();
    throw error;
  }
};

async function startControlPlane(
  folder: StackFolder,
  { ca }: StackRecord,
  programs: StackPrograms,
  processes: StackProcesses,
  api: KubeClient,
  signal: AbortSignal,
): Promise<void> {
  const { network } = processes;
  const pki = (name: string): string => folder.run('pki', name);
  const hosts = ['127.0.0.1', network.bridgeAddress, '10.96.0.1', 'kubernetes.default.svc'];
  const { cert, key } = await issue(ca, {
    commonName: 'kube-apiserver',
    organizations: ['system:masters'],
    hosts,
    usage: 'both',
  });
  writeAtomically(pki('host.crt'), cert);
  writeAtomically(pki('host.key'), key);
  const kubeconfig = folder.run('host.kubeconfig');
  writeAtomically(
    kubeconfig,
    fs.readFileSync(kubeconfig, 'utf8').replace('127.0.0.1', network.bridgeAddress),
  );
  Object.assign(api.access, loadKubeconfig(kubeconfig));

  await launch(folder, 'user', processes.etcd(), signal);
  const apiServer = processes.hostingApiServer();
  // Of a flag that is given twice, the last counts.
  apiServer.spec.args.push(
    `--bind-address=${network.bridgeAddress}`,
    '--endpoint-reconciler-type=lease',
    '--allow-privileged',
    '--enable-admission-plugins=OwnerReferencesPermissionEnforcement',
    '--authorization-mode=Node',
    '--kubelet-preferred-address-types=InternalIP',
    `--kubelet-client-certificate=${pki('host.crt')}`,
    `--kubelet-client-key=${pki('host.key')}`,
  );
  await launch(folder, 'user', apiServer, signal, () => api.isReady());
  const common = [`--kubeconfig=${kubeconfig}`, '--leader-elect=false', '--secure-port=0'];
  const own = {
    'kube-controller-manager': [
      `--root-ca-file=${pki('ca.crt')}`,
      `--flex-volume-plugin-dir=${folder.run('no-plugins')}`,
    ],
    'kube-scheduler': [],
  };
  for (const name of ['kube-controller-manager', 'kube-scheduler'] as const) {
    const spec = { program: programs[name], args: [...common, ...own[name]], env: {}, log: folder.log(name) };
    await launch(folder, 'user', { name, port: 0, spec }, signal, () => Promise.resolve(true));
  }
}

async function offerVolumes(api: KubeClient, nodes: PlannedNode[]): Promise<void> {
  for (const [index, { accessMode, path }] of VOLUMES.entries())
    for (const { name } of nodes) {
      const onNode = {
        matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [name] }],
      };
      await api.create(PersistentVolumes, {
        metadata: { name: `${name}-${index}` },
        spec: {
          // The smallest that fits is taken, so claims go to the nodes in turn.
          capacity: { storage: `${100 + index}Gi` },
          accessModes: [accessMode],
          local: { path },
          nodeAffinity: { required: { nodeSelectorTerms: [onNode] } },
        },
      });
    }
}
