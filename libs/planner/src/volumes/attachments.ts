import { controllerOf } from '@ebbtide/pods';
import { attachedElsewhereLabel } from '@ebbtide/sdk';
import type { Model } from '../model';
import type { Item } from '../pods/items';
import type { Host } from '../pods/node-filter';
import type { ExistingNode } from '../state';

/** Predicts which node each durable volume is attached to once every node that is not in `staying` has been released. */
export class Attachments {
  /** The pods with durable volumes that are leaving their nodes, and whose replacements have not been made yet. */
  readonly returning: Item[] = [];
  /** The node's name, by PersistentVolumeClaim. */
  private readonly nodes = new Map<string, string>();
  /** The PersistentVolumeClaims of the pods that are leaving. */
  private readonly detaching = new Set<string>();

  constructor(model: Model, staying: readonly ExistingNode[]) {
    if (!model.parsed.hasDurableVolumes) return;
    const stays = new Set(staying.map(({ name }) => name));
    for (const [node, pods] of model.podIndex.bound) {
      for (const item of model.itemsOf(pods)) {
        if (item.durable.length === 0) continue;
        if (stays.has(node) && !item.pod.metadata?.deletionTimestamp) this.attach(item, node);
        else this.detach(item);
      }
    }
  }

  nodeOf(pvcKey: string): string | undefined {
    return this.nodes.get(pvcKey);
  }

  /** Whether the scheduler can't bind a pod to a node until one of its volumes has been detached. */
  waitsForDetach({ durable }: Item, { labels }: Host): boolean {
    return durable.some(
      ({ key, handle }) =>
        this.detaching.has(key) || (handle !== undefined && attachedElsewhereLabel(handle) in labels),
    );
  }

  /** The scheduler may have bound a volume's pods to several nodes. It is attached where one of them runs. */
  private attach({ durable, pod }: Item, node: string): void {
    for (const { key } of durable)
      if (!this.nodes.has(key) || pod.status?.phase === 'Running') this.nodes.set(key, node);
  }

  private detach(item: Item): void {
    for (const { key } of item.durable) this.detaching.add(key);
    const kind = controllerOf(item.pod)?.kind;
    // Only a StatefulSet waits for a terminating pod to be gone before it makes the next.
    const returns = item.pod.metadata?.deletionTimestamp
      ? kind === 'StatefulSet'
      : kind !== undefined && kind !== 'DaemonSet';
    if (returns) this.returning.push(item);
  }
}
