import {
  Informer,
  KubeClient,
  Nodes,
  UNINITIALIZED_TAINT,
  type Clock,
  type KubeAccess,
} from '@ebbtide/controller-kit';
import type { KubeObject, Shape } from '@ebbtide/sdk';

/** The guest's own Node, with its metadata watched. */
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
    // The kubelet's log tells of an API server that is away.
    this.informer = new Informer<KubeObject>(this.api, Nodes, { warn: () => undefined }, selection);
    this.registered = new Promise((resolve) => this.onChange(() => resolve()));
  }

  /**
   * Makes the Node as the kubelet would, while that is still starting. In a cluster with no Node, no event
   * wakes a pending pod, and the scheduler tries it only every two seconds. If this fails, the kubelet does it.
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
