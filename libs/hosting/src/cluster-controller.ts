import type { Controller } from '@ebbtide/controller-kit';

/** Identifies the cluster that an object belongs to. With no name, it matches any cluster in the namespace. */
export interface Owner {
  namespace: string;
  name?: string;
}

/** A key to reconcile, and the cluster that it belongs to. */
export interface ClusterRequest {
  key: string;
  /** Undefined if it belongs to no known cluster. Only a process that manages all clusters reconciles such a key. */
  cluster: Owner | undefined;
}

/** The key is the cluster's id, and then a slash and the name of an object in the cluster, if one is given. */
export function requestFor(cluster: Owner & { id: string }, name?: string): ClusterRequest {
  return { key: name === undefined ? cluster.id : `${cluster.id}/${name}`, cluster };
}

/** A controller that ignores the requests for clusters that this process does not manage (`EBBTIDE_JOIN`). */
export type ClusterController = Controller<ClusterRequest>;
