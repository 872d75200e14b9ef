import { setTimeout as sleep } from 'node:timers/promises';
import type { Clock } from '@ebbtide/clock';
import {
  Informer,
  KubeClient,
  KubeError,
  Nodes,
  UNINITIALIZED_TAINT,
  type KubeAccess,
} from '@ebbtide/controller-kit';
import type { KubeObject, Shape } from '@ebbtide/sdk';

/** A control plane that is waking answers within seconds, so the first attempts follow each other closely. */
const RETRY = { firstMs: 100, firstCount: 100, laterMs: 1_000 };

/** The guest's own Node, with an informer of its metadata. */
export class OwnNode {
  private readonly firstSeen = Promise.withResolvers<undefined>();
  readonly registered: Promise<void> = this.firstSeen.promise;
  private readonly api: KubeClient;
  private readonly informer: Informer<KubeObject>;

  constructor(
    access: KubeAccess,
    private readonly name: string,
    private readonly clock: Clock,
  ) {
    const selection = { fieldSelector: `metadata.name=${name}`, metadataOnly: true };
    this.api = new KubeClient(access);
    // Failures are not logged here, since the kubelet already logs when the API server is unreachable.
    this.informer = new Informer<KubeObject>(this.api, Nodes, { warn: () => undefined }, clock, selection);
    this.onChange(() => this.firstSeen.resolve(undefined));
  }

  /**
   * Creates the Node while the kubelet is still starting. In a cluster with no Node, no event requeues a pending pod,
   * and the scheduler retries it only every two seconds. Resolves once the API server answers. If it refuses, the kubelet
   * registers the Node itself.
   */
  async register(shape: Shape, labels: Record<string, string>): Promise<void> {
    const attempt = (): Promise<boolean> =>
      this.create(shape, labels).then(
        () => true,
        (error: unknown) => error instanceof KubeError && error.status !== 503,
      );
    // After a restart of the agent the Node exists, and a webhook that runs on this node must not hold up its kubelet.
    const exists = this.registered.then(() => true);
    for (let failures = 0; !(await Promise.race([exists, attempt()])); failures++)
      await sleep(failures < RETRY.firstCount ? RETRY.firstMs : RETRY.laterMs);
  }

  annotation(key: string): string | undefined {
    return this.informer.get(this.name)?.metadata?.annotations?.[key];
  }

  async annotate(key: string, value: string | null): Promise<void> {
    await this.api.patch(Nodes, { name: this.name }, { metadata: { annotations: { [key]: value } } });
  }

  onChange(handler: () => void): void {
    this.informer.onChange(handler);
  }

  private async create({ taints = [] }: Shape, labels: Record<string, string>): Promise<void> {
    const now = this.clock.timestamp().replace(/\.\d+/, '');
    const notReady = {
      type: 'Ready',
      status: 'False',
      reason: 'KubeletStarting',
      lastHeartbeatTime: now,
      lastTransitionTime: now,
    };
    await this.api.create(Nodes, {
      metadata: { name: this.name, labels },
      spec: { taints: [...taints, { key: UNINITIALIZED_TAINT, value: 'true', effect: 'NoSchedule' }] },
      status: { conditions: [notReady] },
    });
    this.firstSeen.resolve(undefined);
  }
}
