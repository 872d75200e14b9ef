import type { Selection } from '@ebbtide/controller-kit';
import { LABELS, snapshotSchema, type InstanceSnapshot } from '@ebbtide/sdk';
import type { ConfigMap } from 'kubernetes-types/core/v1';
import { checkFormat, storedMetadata } from './stored-secrets';

// An instance snapshot lists a cluster's nodes. It is stored in a ConfigMap, so that it and its version survive
// restarts.

const PURPOSE = 'instance-snapshot';

export function snapshotSelection(namespace: string): Selection {
  return { namespace, labelSelector: `${LABELS.purpose}=${PURPOSE}` };
}

export function snapshotRef(namespace: string, clusterId: string): { namespace: string; name: string } {
  return { namespace, name: `instances-${clusterId}` };
}

export function clusterIdOfSnapshot(stored: ConfigMap): string {
  return stored.metadata?.name?.replace('instances-', '') ?? '';
}

export function encodeSnapshot(namespace: string, snapshot: InstanceSnapshot): ConfigMap {
  const metadata = storedMetadata(namespace, snapshotRef(namespace, snapshot.clusterId).name, PURPOSE);
  return { metadata, data: { snapshot: JSON.stringify(snapshot) } };
}

/** Undefined if the snapshot is damaged or has an unknown format. node-market then publishes a new one. */
export function decodeSnapshot(stored: ConfigMap): InstanceSnapshot | undefined {
  try {
    checkFormat(stored);
    const snapshot = snapshotSchema.parse(JSON.parse(stored.data?.['snapshot'] ?? ''));
    return snapshot.clusterId === clusterIdOfSnapshot(stored) ? snapshot : undefined;
  } catch {
    return undefined;
  }
}
