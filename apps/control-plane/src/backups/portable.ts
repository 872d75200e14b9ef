import type { KeyValue } from '@ebbtide/etcd';
import { VAULT_CLIENT_SECRET } from '@ebbtide/sdk';
import { fieldAt } from '../etcd/protobuf';

/** The starts of keys that describe one cluster's nodes, control plane or CA, and not what its tenant made. */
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
  // An API server adds its CAs to those that it finds here, so the copy would go on trusting the original's.
  'configmaps/kube-system/extension-apiserver-authentication',
];

/** A stored object is these bytes and then an envelope, whose second field is the object. */
const MAGIC_BYTES = 4;
const NODE_NAME = [2, 2, 10];
const PHASE = [2, 3, 1];

/** Whether a key, given without its cluster's prefix, belongs in a copy of the cluster. */
export function isPortable({ key, value }: KeyValue): boolean {
  const path = key.toString('latin1');
  // It opens the original's mount in the vault.
  if (path.startsWith('secrets/') && path.endsWith(`/${VAULT_CLIENT_SECRET}`)) return false;
  return path.startsWith('pods/') ? !runsOnNode(value) : !LOCAL.some((start) => path.startsWith(start));
}

/** Such a pod would wait for a node that never comes. Without it, its controller makes a new one at once. */
function runsOnNode(pod: Buffer): boolean {
  const text = (path: number[]): string => fieldAt(pod.subarray(MAGIC_BYTES), ...path)?.toString() ?? '';
  return text(NODE_NAME) !== '' && !['Succeeded', 'Failed'].includes(text(PHASE));
}
