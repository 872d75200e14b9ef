import { GROUP } from './names';

/** Volumes that are a folder on one node. */
export const SCRATCH = {
  storageClass: 'data-ends-with-node',
  provisioner: `${GROUP}/scratch`,
  /** On a guest. It has a folder for each volume. */
  folder: '/var/lib/ebbtide/volumes',
  /** On a Node: a comma-separated list of its volumes. The node agent creates these folders, and removes all others. */
  annotation: `${GROUP}/volumes`,
} as const;

export const DEFAULT_CLASS = 'storageclass.kubernetes.io/is-default-class';
export const PROVISIONED_BY = 'pv.kubernetes.io/provisioned-by';

export function isScratch(
  volume: { metadata?: { annotations?: Record<string, string> } } | undefined,
): boolean {
  return volume?.metadata?.annotations?.[PROVISIONED_BY] === SCRATCH.provisioner;
}
