import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ConfigMaps, KubeClient, loadKubeconfig, Namespaces, Secrets } from '@ebbtide/controller-kit';
import { allOf, run, writeAtomically } from '@ebbtide/host';
import { buildImages, IMAGE_NAMES, type Image } from '@ebbtide/images';
import { GatewayClient } from '@ebbtide/sdk';
import { crdsIn, MAIN_VERSION } from '@ebbtide/settings';
import { ensureStackPrograms } from '@ebbtide/toolchain';
import type { HostingCluster } from './hosting-cluster';
import { buildStandIns, TAG } from './stand-ins';

export const NAMESPACE = 'ebbtide-system';
const PORTS = { port: 30_443, tunnelPort: 30_444 };

/** ESO's program, and a file of its CRDs. */
export interface Eso {
  program: string;
  bundle: string;
}

/** How to reach an installation, as its operator and as its trial account. */
export interface Installed extends Omit<HostingCluster, 'remove'> {
  url: string;
  caFile: string;
  account: string;
  appPassword: string;
  token: string;
  /** The file of the values that it was installed with. */
  values: string;
}

/** Ours, and the stand-ins. */
export async function testImages(root: string, eso: Eso): Promise<Image[]> {
  return (
    await allOf([
      buildImages({ root, tag: TAG, names: IMAGE_NAMES, olderMinors: false }),
      buildStandIns(eso.program),
    ])
  ).flat();
}

/** `helm install`, with the trial market and the stand-ins. */
export async function install(
  cluster: HostingCluster,
  {
    root,
    folder,
    eso,
    more,
    signal,
  }: { root: string; folder: string; eso: Eso; more: object; signal: AbortSignal },
): Promise<Installed> {
  const { kind, kubeconfig, address, registry } = cluster;
  const api = new KubeClient(loadKubeconfig(kubeconfig));
  const image = (name: string): object => ({ image: `${registry}/${name}:${TAG}` });
  const values = join(folder, 'values.json');
  writeAtomically(
    values,
    JSON.stringify({
      publicHost: address,
      image: { registry, tag: TAG },
      expose: { type: 'NodePort', ...PORTS },
      controlPlanes: { registry, versions: { [MAIN_VERSION]: TAG } },
      externalSecrets: { ...image('external-secrets'), bundleConfigMap: 'eso-crds' },
      ...{ nats: image('nats'), etcd: image('etcd'), vault: image('vault') },
      trial: { enabled: true, guestEgress: false },
      ...more,
    }),
  );
  try {
    // It fails on a cluster that has an installation, which the tests would wreck.
    await api.create(Namespaces, { metadata: { name: NAMESPACE } });
    await api.create(ConfigMaps, {
      metadata: { namespace: NAMESPACE, name: 'eso-crds' },
      data: { 'crds.yaml': smallBundle(eso.bundle) },
    });
    const release = [
      'ebbtide',
      join(root, 'charts/ebbtide'),
      `--namespace=${NAMESPACE}`,
      `--kubeconfig=${kubeconfig}`,
    ];
    await run(
      (await ensureStackPrograms()).helm,
      ['install', ...release, `--values=${values}`, '--wait', '--timeout=10m'],
      { signal },
    );

    const read = async (name: string, key: string): Promise<string> =>
      atob((await api.get(Secrets, { namespace: NAMESPACE, name }))?.data?.[key] ?? '');
    const [url, caFile, ca] = [
      `https://${address}:${PORTS.port}`,
      join(folder, 'ca.crt'),
      await read('ebbtide-public-tls', 'ca.crt'),
    ];
    writeAtomically(caFile, ca);
    const signIn = {
      account: await read('ebbtide-trial', 'account'),
      appPassword: await read('ebbtide-trial', 'appPassword'),
    };
    const { token } = await new GatewayClient({ url, ca }).signIn(signIn);
    return { kind, kubeconfig, address, registry, url, caFile, ...signIn, token, values };
  } finally {
    api.close();
  }
}

/** Without their descriptions, the CRDs fit in a ConfigMap. */
function smallBundle(file: string): string {
  const items = crdsIn(readFileSync(file)).map((crd) => ({ kind: 'CustomResourceDefinition', ...crd }));
  return JSON.stringify({ kind: 'List', items }, (key, value: unknown) =>
    key === 'description' && typeof value === 'string' ? undefined : value,
  );
}
