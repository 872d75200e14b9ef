import { Clock } from '@ebbtide/clock';
import {
  Informer,
  KubeClient,
  Nodes,
  PersistentVolumeClaims,
  PersistentVolumes,
  Pods,
} from '@ebbtide/controller-kit';
import type { Pod } from 'kubernetes-types/core/v1';
import { processesNaming } from '../control-plane/processes';
import type { Rig } from '../control-plane/rig';
import { until } from '../until';
import { markOf, NAMESPACE, podOf, type PodOptions } from './pod';

export const VOLUME_BYTES = 4 * 2 ** 30;
const CLUSTER = 'volumes';
/** The pods are watched, so a look at them costs nothing. */
const POLL_MS = 5;

/** A cluster that gives a node back as soon as it has no pod. */
export class Tenant {
  private readonly pods: Informer<Pod>;

  private constructor(
    readonly rig: Rig,
    readonly api: KubeClient,
  ) {
    this.pods = new Informer(api, Pods, { warn: (): void => undefined }, new Clock());
  }

  static async with<T>(rig: Rig, work: (tenant: Tenant) => Promise<T>): Promise<T> {
    await rig.create(CLUSTER, 'never', { hold: '0', backups: { every: '0' } });
    const tenant = new Tenant(rig, new KubeClient(await rig.access(CLUSTER)));
    try {
      await tenant.pods.synced;
      return await work(tenant);
    } finally {
      tenant.pods.stop();
      tenant.api.close();
    }
  }

  /** Of the default class. */
  async createPvc(name: string): Promise<void> {
    await this.api.create(PersistentVolumeClaims, {
      metadata: { namespace: NAMESPACE, name },
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: String(VOLUME_BYTES) } } },
    });
  }

  /** Resolves when the cluster has no volume left. */
  async deleteOnlyPvc(name: string): Promise<void> {
    await this.api.delete(PersistentVolumeClaims, { namespace: NAMESPACE, name });
    const isGone = async (): Promise<boolean> => (await this.api.list(PersistentVolumes)).items.length === 0;
    await until(`the volume of ${name} to be deleted`, isGone, this.rig.signal, 100);
  }

  /** Resolves to its node's name when it is Ready. */
  async startPod(name: string, options: PodOptions = {}): Promise<string> {
    await this.api.create(Pods, podOf(name, options));
    const isReady = (): boolean =>
      this.pod(name)?.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ??
      false;
    await until(`the pod ${name} to be Ready`, isReady, this.rig.signal, POLL_MS);
    return this.pod(name)?.spec?.nodeName ?? '';
  }

  /** Resolves when it is gone. */
  async deletePod(name: string): Promise<void> {
    await this.api.delete(Pods, { namespace: NAMESPACE, name });
    await until(`the pod ${name} to be deleted`, () => !this.pod(name), this.rig.signal, POLL_MS);
  }

  /** The path at which this machine sees a running pod's files. */
  rootOf(name: string): string {
    const [pid] = processesNaming(markOf(name));
    if (!pid) throw new Error(`The process of the pod ${name} was not found.`);
    return `/proc/${pid}/root`;
  }

  untilNoNodes(): Promise<void> {
    const hasNone = async (): Promise<boolean> =>
      (await this.rig.gateway.listNodes(CLUSTER)).every(({ status }) => status.phase === 'Released') &&
      (await this.api.list(Nodes)).items.length === 0;
    return until('the nodes to be released', hasNone, this.rig.signal, 100);
  }

  private pod(name: string): Pod | undefined {
    return this.pods.get(`${NAMESPACE}/${name}`);
  }
}
