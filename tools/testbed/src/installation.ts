import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { gzipSync } from 'node:zlib';
import { allOf, pollUntil } from '@ebbtide/concurrency';
import { ConfigMaps, Secrets, type KubeClient } from '@ebbtide/controller-kit';
import { writeAtomically } from '@ebbtide/files';
import { buildImages, ensureLayer, IMAGE_NAMES, nodeBundles, type Image, type Layer } from '@ebbtide/images';
import { run } from '@ebbtide/processes';
import { GatewayClient } from '@ebbtide/sdk';
import { isListening } from '@ebbtide/sockets';
import { cacheDir, defaultMinor, ensureStackPrograms } from '@ebbtide/toolchain';
import type { HostingCluster } from './hosting-cluster';
import { RELEASE_TAG, type Release } from './release';
import { buildStandIns } from './stand-ins';

export const NAMESPACE = 'ebbtide-system';
const PORTS = { port: 30_443, tunnelPort: 30_444 };
export const INGRESS_PORTS = { httpPort: 30_448, httpsPort: 30_449 };

/** Of the chart. */
export type Values = Record<string, unknown> & Partial<Record<'nats' | 'etcd' | 'vault' | 'trial', object>>;

/** ESO's program, and a file of its CRDs. */
export interface Eso {
  program: string;
  bundle: string;
}

/** How to reach an installation, as its operator and as its trial account. */
export interface Installed extends Omit<HostingCluster, 'remove'> {
  /** The Helm that installed it. */
  helm: string;
  /** The checkout whose chart was installed. */
  source: string;
  /** Of every image of this checkout, and of the stand-ins. */
  tag: string;
  url: string;
  caFile: string;
  account: string;
  appPassword: string;
  token: string;
  /** The file of the values that it was installed with. */
  values: string;
}

/** Ours, and the stand-ins. Their tag follows from their content, so that no node runs what it has cached. */
export async function testImages(root: string, eso: Eso): Promise<Image[]> {
  const ours = buildImages({ root, tag: 'test', names: IMAGE_NAMES, olderMinors: false }).then(
    async (built) => {
      built.find(({ name }) => name === 'trial')?.layers.push(await cachedBundle(root));
      return built;
    },
  );
  const images = (await allOf([ours, buildStandIns(eso.program)])).flat();
  const digests = images.flatMap(({ layers }) => layers.map(({ digest }) => digest));
  const tag = `test-${createHash('sha256').update(digests.join()).digest('hex').slice(0, 12)}`;
  return images.map((image) => ({ ...image, tag }));
}

/** For the trial's bidder to offer. Guests that each fetch and unpack the bundle would take most of the tests' time. */
async function cachedBundle(root: string): Promise<Layer> {
  const files = (await nodeBundles(root, false)).flatMap(({ sha256, unpacked }) =>
    readdirSync(unpacked, { recursive: true, withFileTypes: true })
      .filter((entry) => !entry.isDirectory())
      .map((entry) => {
        const from = join(entry.parentPath, entry.name);
        const content = entry.isSymbolicLink() ? { link: readlinkSync(from) } : { from };
        return [`app/guest-cache/sha256/${sha256}/${relative(unpacked, from)}`, content] as const;
      }),
  );
  return ensureLayer(join(cacheDir(), 'layers'), Object.fromEntries(files), { compress: false });
}

interface Install {
  root: string;
  folder: string;
  tag: string;
  eso: Eso;
  more: Values;
  /** If it is given, its chart and images are installed instead. */
  release?: Release;
  signal: AbortSignal;
}

/** `helm install`, with the trial market and the stand-ins. */
export async function install(
  cluster: HostingCluster,
  api: KubeClient,
  { root, folder, tag, eso, more, release, signal }: Install,
): Promise<Installed> {
  const { kind, kubeconfig, address, registry } = cluster;

  const image = (name: string): object => ({ image: `${registry}/${name}:${tag}` });
  const values = join(folder, 'values.json');
  writeAtomically(
    values,
    JSON.stringify({
      publicHost: address,
      image: { registry, tag },
      // The tests call one node, whichever runs a gateway.
      expose: { type: 'NodePort', ...PORTS, externalTrafficPolicy: 'Cluster' },
      loadBalancers: { firstPort: 30_446, ports: 2 },
      ingress: {
        domain: 'apps.localhost',
        // Nothing listens on cloud-controller's own loopback, so no test's host name is sent to a resolver.
        dnsServers: ['127.0.0.1:53'],
        service: { ...INGRESS_PORTS, externalTrafficPolicy: 'Cluster' },
      },
      controlPlanes: { registry, versions: { [defaultMinor()]: tag } },
      externalSecrets: {
        ...image('external-secrets'),
        bundleConfigMap: 'eso-crds',
        allowUnconfined: kind === 'namespaces',
      },
      ...more,
      nats: { ...image('nats'), ...more.nats },
      etcd: { ...image('etcd'), ...more.etcd },
      vault: { ...image('vault'), ...more.vault },
      trial: { enabled: true, guestEgress: false, ...more.trial },
      ...(release && {
        image: { registry, tag: RELEASE_TAG },
        vault: { image: `${registry}/vault:${RELEASE_TAG}` },
        externalSecrets: { ...image('external-secrets'), bundleConfigMap: 'eso-crds' },
        ingress: undefined,
      }),
    }),
  );
  const crds = readFileSync(eso.bundle);
  await api.create(ConfigMaps, {
    metadata: { namespace: NAMESPACE, name: 'eso-crds' },
    binaryData: { 'crds.yaml': (release ? crds : gzipSync(crds)).toString('base64') },
  });
  const [helm, source] = [await helmProgram(), release?.root ?? root];
  const flags = [`--namespace=${NAMESPACE}`, `--kubeconfig=${kubeconfig}`, `--values=${values}`];
  await run(
    helm,
    ['install', 'ebbtide', join(source, 'charts/ebbtide'), ...flags, '--wait', '--timeout=10m'],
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
  // A node's rules for a Service follow its pods' readiness by a moment.
  await pollUntil(() => isListening({ host: address, port: PORTS.port }), {
    timeoutMs: 120_000,
    intervalMs: 200,
    signal,
  });
  const { token } = await new GatewayClient({ url, ca }).signIn(signIn);
  return { kind, kubeconfig, address, registry, helm, source, tag, url, caFile, ...signIn, token, values };
}

/** The Helm that `E2E_HELM` names, such as a Helm 3, or else the one that set-up installs. */
export async function helmProgram(): Promise<string> {
  return process.env['E2E_HELM'] ?? (await ensureStackPrograms()).helm;
}
