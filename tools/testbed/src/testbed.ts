import { join } from 'node:path';
import { KubeClient, loadKubeconfig, Namespaces } from '@ebbtide/controller-kit';
import { INSTALL_ROOT as root } from '@ebbtide/local-stack';
import { run } from '@ebbtide/processes';
import { customResourceDefinitions, LABELS } from '@ebbtide/sdk';
import { ensureStackPrograms, say } from '@ebbtide/toolchain';
import { install, NAMESPACE, testImages, type Installed, type Values } from './installation';
import { chooseCluster } from './provide';
import { buildRelease } from './release';

interface Options {
  folder: string;
  values: Values;
  /** Whether to install the latest release. The nodes then have this checkout's images too, for an upgrade. */
  released?: boolean;
  signal: AbortSignal;
}

/** Does the work on a hosting cluster that has the chart installed, and then removes what it made. */
export async function withTestbed<T>(
  { folder, values, released, signal }: Options,
  work: (installed: Installed) => Promise<T>,
): Promise<T> {
  // Without the real ESO, its Deployment is tested with a program that fails.
  const smallBundle = join(root, 'e2e/fixtures/eso-crds.yaml');
  // The release can't read a compressed bundle, so the real one would not fit in its ConfigMap.
  const given = released ? {} : process.env;
  const eso = {
    program: given['EBBTIDE_EXTERNAL_SECRETS'] ?? '/bin/false',
    bundle: given['EBBTIDE_ESO_BUNDLE'] ?? smallBundle,
  };
  const release = released ? await buildRelease(root) : undefined;
  const makeCluster = await chooseCluster();
  say('Building the images, and making the hosting cluster');
  // An upgrade does not replace the trial's pod, so its new image is not needed.
  const images = testImages(root, eso).then((built) =>
    release ? [...built.filter(({ name }) => name !== 'trial'), ...release.images] : built,
  );
  images.catch(() => undefined);
  const cluster = await makeCluster(folder, images, signal);
  const api = new KubeClient(loadKubeconfig(cluster.kubeconfig));
  try {
    say(`Installing the chart. The hosting cluster's kubeconfig is ${cluster.kubeconfig}`);
    // It fails on a cluster that has an installation, which the tests would wreck.
    const labels = { 'pod-security.kubernetes.io/enforce': 'privileged' };
    await api.create(Namespaces, { metadata: { name: NAMESPACE, labels } });
    const tag = (await images)[0]?.tag ?? '';
    return await install(cluster, api, { root, folder, tag, eso, more: values, release, signal })
      .then(work)
      .finally(() => cluster.kind === 'given' && uninstall(cluster.kubeconfig));
  } finally {
    api.close();
    await cluster.remove();
  }
}

async function uninstall(kubeconfig: string): Promise<void> {
  const { helm, kubectl } = await ensureStackPrograms();
  const remove = (...args: string[]): Promise<string> =>
    run(kubectl, [`--kubeconfig=${kubeconfig}`, 'delete', ...args, '--timeout=5m']);
  await remove('clusters.ebbtide.dev', '--all', '--all-namespaces');
  await remove('namespaces', `--selector=${LABELS.purpose}=home`);
  await run(helm, [`--kubeconfig=${kubeconfig}`, 'uninstall', 'ebbtide', `--namespace=${NAMESPACE}`]);
  await remove('namespace', NAMESPACE);
  await remove('crds', ...customResourceDefinitions().map(({ metadata }) => metadata.name));
}
