import { endOfLifeOf, type GatewayClient } from '@ebbtide/sdk';
import { finding, type Finding } from './finding';

/** A cluster whose version has ended keeps running, so it gets a note and is not a fault. */
export async function checkKubernetes(gateway: GatewayClient): Promise<Finding[]> {
  const [versions, clusters] = await Promise.all([gateway.listVersions(), gateway.listClusters()]);
  const offered = versions
    .filter((each) => each.offered)
    .map(({ version, ended }) => (ended ? `${version} (ended)` : version));
  const hasSupported = versions.some(({ offered, ended }) => offered && !ended);
  const advice = !hasSupported && 'Ask the operator to offer a version that still gets security fixes.';
  return [
    finding('Kubernetes', `The installation offers ${offered.join(', ')}`, advice, 'note'),
    ...clusters.flatMap((cluster) => {
      const ended = endOfLifeOf(cluster, versions);
      return ended ? finding('Kubernetes', ended.found, ended.mend, 'note') : [];
    }),
  ];
}

/** On a local stack, which one person uses, a flaw between tenants is only a note. */
export async function checkEtcd(gateway: GatewayClient, isLocal: boolean): Promise<Finding[]> {
  return (await gateway.listEtcdVersions()).map(({ endpoint, version, problem }) =>
    version
      ? finding('etcd', `${endpoint} runs etcd ${version}`, problem, isLocal ? 'note' : 'fault')
      : finding('etcd', `${endpoint} did not answer`, problem),
  );
}
