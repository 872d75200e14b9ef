import { fieldAt, kubeObjectIn, type KeyValue } from '@ebbtide/etcd';
import { VAULT_CLIENT_SECRET } from '@ebbtide/sdk';

/** Prefixes of the etcd keys that a backup omits, because they describe the cluster's nodes, control plane or CA. */
const LOCAL = [
  'ebbtide/',
  'minions/',
  'csinodes/',
  'csistoragecapacities/',
  'volumeattachments/',
  'resourceslices/',
  'leases/kube-node-lease/',
  'leases/kube-system/apiserver-',
  'masterleases/',
  'peerserverleases/',
  'events/',
  // An API server adds its CAs to those in this ConfigMap, so a restored cluster would trust the original's CAs.
  'configmaps/kube-system/extension-apiserver-authentication',
];

/** The protobuf field numbers of a Pod's `spec.nodeName` and `status.phase`. */
const NODE_NAME = [2, 10];
const PHASE = [3, 1];

/** Whether a key, given without its cluster's prefix, belongs in a copy of the cluster. */
export function isPortable({ key, value }: KeyValue): boolean {
  const path = key.toString('latin1');
  // This Secret gives access to the original cluster's mount in the vault.
  if (path.startsWith('secrets/') && path.endsWith(`/${VAULT_CLIENT_SECRET}`)) return false;
  return path.startsWith('pods/') ? !runsOnNode(value) : !LOCAL.some((start) => path.startsWith(start));
}

/** A restored pod that is bound to a node would wait for that node for ever. If omitted, its controller replaces it. */
function runsOnNode(pod: Buffer): boolean {
  const text = (path: number[]): string => fieldAt(kubeObjectIn(pod), ...path)?.toString() ?? '';
  return text(NODE_NAME) !== '' && !['Succeeded', 'Failed'].includes(text(PHASE));
}
