import { KubeClient, loadKubeconfig, Secrets, type KubeAccess } from '@ebbtide/controller-kit';
import type { Cluster } from '@ebbtide/sdk';
import type { Rig } from './rig';

/** The services' own way to an awake cluster's API server: past the front, with a certificate, as the baseline's. */
export async function directAccess(rig: Rig, { metadata, spec, status }: Cluster): Promise<KubeAccess> {
  const hosting = new KubeClient(loadKubeconfig(rig.session.hostKubeconfig));
  const secret = await hosting.get(Secrets, {
    namespace: metadata.namespace,
    name: `cluster-${spec.id}-access`,
  });
  hosting.close();
  if (!secret || !status.instance) throw new Error(`Cluster ${metadata.name} is not awake.`);
  const field = (name: string): string => Buffer.from(secret.data?.[name] ?? '', 'base64').toString();
  return { server: status.instance.address, ca: field('ca'), cert: field('cert'), key: field('key') };
}
