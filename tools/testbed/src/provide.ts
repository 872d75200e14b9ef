import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { KubeClient, loadKubeconfig, Nodes } from '@ebbtide/controller-kit';
import { writeAtomically } from '@ebbtide/files';
import { push, writeArchive } from '@ebbtide/images';
import { run } from '@ebbtide/processes';
import { which } from '@ebbtide/toolchain';
import { LOCAL_REGISTRY, type MakeCluster } from './hosting-cluster';
import { kindWorkers } from './kind-nodes';
import { clusterInNamespaces } from './namespaces';

/** The default of kind 0.30, whose Kubernetes is the one that the rest is tested with. */
const KIND_NODE =
  'kindest/node:v1.34.0@sha256:7416a61b42b1662ca6ca89f02028ac133a309a2a30ba309614e8ec94d976dc5a';

/** The cluster that the environment names. Or else kind, where it and a Docker engine are. Or else namespaces. */
export async function chooseCluster(env = process.env): Promise<MakeCluster> {
  const { E2E_HOSTING: asked, E2E_HOSTING_KUBECONFIG: kubeconfig } = env;
  if (kubeconfig) return givenCluster(kubeconfig, env);
  if (asked && !['kind', 'namespaces'].includes(asked))
    throw new Error('E2E_HOSTING must be kind or namespaces.');
  const hasKind = !asked && which('kind') && (await run('docker', ['info']).then(Boolean, () => false));
  return asked === 'kind' || hasKind ? kindCluster : clusterInNamespaces;
}

function givenCluster(kubeconfig: string, env: NodeJS.ProcessEnv): MakeCluster {
  const {
    E2E_HOSTING_ADDRESS: address,
    E2E_HOSTING_REGISTRY: registry,
    REGISTRY_USER: user,
    REGISTRY_PASSWORD: password,
  } = env;
  if (!address || !registry)
    throw new Error('E2E_HOSTING_KUBECONFIG needs E2E_HOSTING_ADDRESS and E2E_HOSTING_REGISTRY.');
  const { token, tokenFile, cert } = loadKubeconfig(kubeconfig);
  if (!(token ?? tokenFile ?? cert))
    throw new Error(
      'E2E_HOSTING_KUBECONFIG must have a token or a client certificate: no credential plug-in is run.',
    );
  return async (_, images) => {
    const access = { registry, user, password, plainHttp: env['E2E_HOSTING_PLAIN_HTTP'] === 'true' };
    for (const image of await images) await push(access, image);
    return { kind: 'given', kubeconfig, address, registry, remove: () => Promise.resolve() };
  };
}

const kindCluster: MakeCluster = async (folder, images, signal) => {
  const [config, kubeconfig] = [join(folder, 'kind.json'), join(folder, 'hosting.kubeconfig')];
  const name = `ebbtide-${process.pid}`;
  const workers = kindWorkers(name, availableParallelism());
  const nodes = ['control-plane', ...workers.map(() => 'worker')].map((role) => ({ role, image: KIND_NODE }));
  writeAtomically(config, JSON.stringify({ kind: 'Cluster', apiVersion: 'kind.x-k8s.io/v1alpha4', nodes }));
  const ours = [`--name=${name}`, `--kubeconfig=${kubeconfig}`];
  const remove = async (): Promise<void> => void (await run('kind', ['delete', 'cluster', ...ours]));
  try {
    await run('kind', ['create', 'cluster', ...ours, `--config=${config}`, '--wait=5m'], { signal });
    for (const image of await images) {
      const archive = join(folder, 'image.tar');
      await writeArchive(archive, LOCAL_REGISTRY, image);
      await run('kind', ['load', 'image-archive', archive, `--name=${name}`, `--nodes=${workers.join()}`], {
        signal,
      });
    }
    const api = new KubeClient(loadKubeconfig(kubeconfig));
    const worker = await api.get(Nodes, { name: `${name}-worker` }).finally(() => api.close());
    // On Linux, Docker's network is reachable from the host.
    const address = worker?.status?.addresses?.find(({ type }) => type === 'InternalIP')?.address ?? '';
    return { kind: 'kind', kubeconfig, address, registry: LOCAL_REGISTRY, remove };
  } catch (error) {
    await remove();
    throw error;
  }
};
