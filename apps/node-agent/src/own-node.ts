import { Informer, KubeClient, Nodes, type KubeAccess } from '@ebbtide/controller-kit';
import type { KubeObject } from '@ebbtide/sdk';

/** The watched metadata of the guest's own Node. */
export class OwnNode {
  readonly registered: Promise<void>;
  private readonly watched: Informer<KubeObject>;

  constructor(
    access: KubeAccess,
    private readonly name: string,
  ) {
    const selection = { fieldSelector: `metadata.name=${name}`, metadataOnly: true };
    // The kubelet's log tells of an API server that is away.
    this.watched = new Informer<KubeObject>(
      new KubeClient(access),
      Nodes,
      { warn: () => undefined },
      selection,
    );
    this.registered = new Promise((resolve) => this.onChange(() => resolve()));
  }

  annotation(key: string): string | undefined {
    return this.watched.get(this.name)?.metadata?.annotations?.[key];
  }

  onChange(handler: () => void): void {
    this.watched.onChange(handler);
  }
}
