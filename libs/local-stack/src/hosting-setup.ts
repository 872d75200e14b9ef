import { pollUntil } from '@ebbtide/concurrency';
import { CustomResourceDefinitions, Namespaces, type KubeClient } from '@ebbtide/controller-kit';
import { EtcdAdmin } from '@ebbtide/etcd';
import { issue } from '@ebbtide/pki';
import {
  Clusters,
  ComputeContracts,
  customResourceDefinitions,
  Infras,
  NodeClaims,
  Volumes,
  type Kind,
  type KubeObject,
} from '@ebbtide/sdk';
import { StackNetwork } from './network';
import type { StackRecord } from './record';

export async function etcdAdmin({ block, etcdCa, secrets }: StackRecord): Promise<EtcdAdmin> {
  const credential = await issue(etcdCa, { organizations: ['ebbtide-local'], usage: 'client' });
  const endpoint = `https://${new StackNetwork(block).address('etcd')}`;
  return new EtcdAdmin({ endpoint, ca: etcdCa.cert, ...credential, password: secrets.etcd });
}

/** Applies the CRDs and the operator's namespace, and waits until each kind is served. */
export async function installResources(
  api: KubeClient,
  namespace: string,
  signal: AbortSignal,
): Promise<void> {
  await api.apply(Namespaces, { metadata: { name: namespace } }, 'ebbtide');
  await Promise.all(
    customResourceDefinitions().map((crd) => api.apply(CustomResourceDefinitions, crd, 'ebbtide')),
  );
  const kinds: Kind<KubeObject>[] = [Clusters, NodeClaims, Infras, ComputeContracts, Volumes];
  const served = (): Promise<boolean> =>
    Promise.all(kinds.map((kind) => api.list(kind, { namespace }))).then(
      () => true,
      () => false,
    );
  if (!(await pollUntil(served, { timeoutMs: 30_000, signal })))
    throw new Error("The hosting API server does not serve Ebbtide's custom resources.");
}
