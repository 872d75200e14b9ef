import {
  listOf,
  type Controller,
  type ControllerSpec,
  type Requests,
  type Source,
} from '@ebbtide/controller-kit';
import type { Leadership } from '@ebbtide/service';

/** A cluster. With no name, it stands for any cluster in that account's namespace. */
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
export class ClusterController {
  private readonly controller: Controller;

  constructor(
    { for: own, watches = [], ...spec }: ControllerSpec<ClusterRequest>,
    leadership: Leadership,
    private readonly manages: (cluster: Owner | undefined) => boolean,
  ) {
    const filtered: Source<string> = () => {
      for (const source of [own, ...watches]) source?.((requests) => this.enqueue(requests));
    };
    this.controller = leadership.controller({ ...spec, for: filtered });
  }

  enqueue(requests: Requests<ClusterRequest>): void {
    for (const { key, cluster } of listOf(requests)) if (this.manages(cluster)) this.controller.enqueue(key);
  }
}
