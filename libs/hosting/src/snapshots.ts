import type { Selection } from '@ebbtide/controller-kit';
import { LABELS, type InstanceSnapshot } from '@ebbtide/sdk';
import type { ConfigMap } from 'kubernetes-types/core/v1';
import { checkFormat, storedMetadata } from './stored-secrets';

// An instance snapshot is stored in a ConfigMap, so that it and its version outlive any process.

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

export function decodeSnapshot(stored: ConfigMap): InstanceSnapshot {
  checkFormat(stored);
  return JSON.parse(stored.data?.['snapshot'] ?? '') as InstanceSnapshot;
}
