import { Clock } from '@ebbtide/clock';
import { Informer, KubeClient, Pods } from '@ebbtide/controller-kit';
import type { Pod } from 'kubernetes-types/core/v1';
import type { TestCluster } from './cluster';

const quiet = () => undefined;

export const conditionOf = (pod: Pod | undefined, type: string) =>
  pod?.status?.conditions?.find((each) => each.type === type && each.status === 'True');

/** Every state that a cluster's pods pass through, in the API server's order. */
export class PodHistory {
  private readonly moments: Pod[][] = [];

  private constructor(
    private readonly api: KubeClient,
    private readonly pods: Informer<Pod>,
  ) {
    pods.onChange(() => this.moments.push(pods.list()));
  }

  static async of(cluster: TestCluster) {
    const api = new KubeClient(cluster.access);
    const pods = new Informer<Pod>(api, Pods, { warn: quiet }, new Clock());
    await pods.synced;
    return new PodHistory(api, pods);
  }

  /** The pods that had this label `app`, at each moment. */
  of(app: string) {
    return this.moments.map((pods) => pods.filter(({ metadata }) => metadata!.labels?.['app'] === app));
  }

  named(prefix: string) {
    return this.moments.flat().filter(({ metadata }) => metadata!.name!.startsWith(prefix));
  }

  mostCopies(app: string) {
    return Math.max(
      ...this.of(app).map((pods) => pods.filter(({ metadata }) => !metadata!.deletionTimestamp).length),
    );
  }

  /** The first moment at which one of these pods is seen to be deleted, and that pod then. */
  firstDeletion(app: string) {
    const isDeleting = ({ metadata }: Pod) => metadata!.deletionTimestamp !== undefined;
    const moments = this.of(app);
    const moment = moments.findIndex((pods) => pods.some(isDeleting));
    return { moment, pod: moments[moment]?.find(isDeleting) };
  }

  stop() {
    this.pods.stop();
    this.api.close();
  }
}
