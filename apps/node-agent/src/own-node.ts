import type { Clock } from '@ebbtide/clock';
import { Informer, KubeClient, Nodes, UNINITIALIZED_TAINT, type KubeAccess } from '@ebbtide/controller-kit';
import type { KubeObject, Shape } from '@ebbtide/sdk';

/** The guest's own Node, with an informer of its metadata. */
export class OwnNode {
  readonly registered: Promise<void>;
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
    this.registered = new Promise((resolve) => this.onChange(() => resolve()));
  }

  /**
   * Creates the Node while the kubelet is still starting. In a cluster with no Node, no event requeues a pending pod,
   * and the scheduler retries it only every two seconds. If this fails, the kubelet registers the Node itself.
   */
  async register({ taints = [] }: Shape, labels: Record<string, string>): Promise<void> {
    const now = this.clock.timestamp().replace(/\.\d+/, '');
    const notReady = {
      type: 'Ready',
      status: 'False',
      reason: 'KubeletStarting',
      lastHeartbeatTime: now,
      lastTransitionTime: now,
    };
    await this.api
      .create(Nodes, {
        metadata: { name: this.name, labels },
        spec: { taints: [...taints, { key: UNINITIALIZED_TAINT, value: 'true', effect: 'NoSchedule' }] },
        status: { conditions: [notReady] },
      })
      .catch(() => undefined);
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
}
