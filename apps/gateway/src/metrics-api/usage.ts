import { isNodeReady, Nodes, Pods, type Selection } from '@ebbtide/controller-kit';
import { Hosting, Tenants, type Tenant } from '@ebbtide/hosting';
import type { KubeObject, ObjectMeta } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { nodeClaimAt } from '../nodes/targets';
import { nodeUsage, podUsage, summarySchema, type Summary } from './summary';

const FRESH_MS = 5_000;
const KUBELET_MS = 5_000;
const MAX_SUMMARY_BYTES = 2 ** 21;

/** Reads the CPU and memory usage of nodes and pods from their kubelets, on demand. */
@Injectable()
export class ResourceUsage {
  private readonly summaries = new LRUCache<string, Promise<Summary | undefined>>({
    max: 2_000,
    ttl: FRESH_MS,
    ttlAutopurge: true,
  });

  constructor(
    private readonly hosting: Hosting,
    private readonly tenants: Tenants,
  ) {}

  async ofNodes(clusterId: string, selection: Selection): Promise<object[]> {
    const tenant = this.tenants.require(clusterId);
    const { items } = await tenant.api.list(Nodes, selection);
    return this.measure(tenant, items.filter(isNodeReady), ({ metadata }) => metadata?.name, nodeUsage);
  }

  /** A kubelet's figures are used only for the pods that are bound to its node. */
  async ofPods(clusterId: string, { fieldSelector, ...selection }: Selection): Promise<object[]> {
    const tenant = this.tenants.require(clusterId);
    const running = ['status.phase=Running', fieldSelector].filter(Boolean).join(',');
    const { items } = await tenant.api.list(
      Pods,
      { ...selection, fieldSelector: running },
      ({ metadata, spec }) => ({
        metadata: { ...shown(metadata), uid: metadata?.uid },
        spec: { nodeName: spec?.nodeName, containers: [] },
      }),
    );
    return this.measure(
      tenant,
      items,
      ({ spec }) => spec?.nodeName,
      (summary, { metadata }) => podUsage(summary, metadata?.uid),
    );
  }

  /** Omits the objects whose kubelet does not answer. */
  private async measure<T extends KubeObject>(
    tenant: Tenant,
    objects: T[],
    nodeOf: (object: T) => string | undefined,
    usageOf: (summary: Summary, object: T) => object | undefined,
  ): Promise<object[]> {
    const measured = objects.map(async (object) => {
      const summary = await this.summaryOf(tenant, nodeOf(object) ?? '');
      const usage = summary && usageOf(summary, object);
      return usage ? [{ metadata: shown(object.metadata), ...usage }] : [];
    });
    return (await Promise.all(measured)).flat();
  }

  private summaryOf({ clusterId, api }: Tenant, node: string): Promise<Summary | undefined> | undefined {
    const key = `${clusterId}/${node}`;
    if (this.summaries.has(key) || !nodeClaimAt(this.hosting.nodeClaimsOf(clusterId), node))
      return this.summaries.get(key);
    const summary = api
      .call('GET', `/api/v1/nodes/${node}/proxy/stats/summary?only_cpu_and_memory=true`, {
        signal: AbortSignal.timeout(KUBELET_MS),
        maxBytes: MAX_SUMMARY_BYTES,
      })
      .then((answer) => summarySchema.parse(answer))
      .catch(() => undefined);
    this.summaries.set(key, summary);
    return summary;
  }
}

function shown({ name, namespace, labels, creationTimestamp }: ObjectMeta = {}): ObjectMeta {
  return { name, namespace, labels, creationTimestamp };
}
