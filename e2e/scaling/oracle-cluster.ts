import { within } from '@ebbtide/concurrency';
import { Nodes, Pods, type KubeClient } from '@ebbtide/controller-kit';
import { allocatable, LABELS, shapeLabels, type Shape } from '@ebbtide/sdk';
import { HOST, NAMESPACES, type Scenario } from './oracle-scenario';

const MARKER = 'marker';

/**
 * Nodes and pods before the real scheduler. It is shown one pod at a time, and a pod that it refuses is taken
 * away again, so every answer is about a known state.
 */
export class OracleCluster {
  /** How many pods the scheduler has judged. */
  verdicts = 0;
  private readonly bound = new Map<string, any>();
  private readonly nodes = new Set<string>();
  private readonly listeners = new Map<string, (pod: any) => void>();
  private readonly closing = new AbortController();
  private marks = 0;

  constructor(private readonly api: KubeClient) {}

  async open(): Promise<void> {
    for (const body of NAMESPACES) await this.api.call('POST', '/api/v1/namespaces', { body });
    // With no topology and no CPU, it counts for no rule and takes no pod of a scenario.
    await this.api.create(Nodes, { metadata: { name: MARKER }, status: { allocatable: { pods: '9' } } });
    const { resourceVersion } = await this.api.list(Pods);
    void this.follow(resourceVersion);
    await this.catchUp();
  }

  close(): void {
    this.closing.abort();
    this.api.close();
  }

  get pods(): any[] {
    return [...this.bound.values()];
  }

  /** Returns the pod as stored: bound, or with the reason why not. */
  async offer(pod: any): Promise<any> {
    this.verdicts++;
    const judged = await this.submit(pod, ({ spec, status }) => spec.nodeName || status.conditions?.length);
    if (judged.spec.nodeName) this.bound.set(judged.metadata.name, judged);
    else await this.remove([judged]);
    return judged;
  }

  async remove(pods: any[]): Promise<void> {
    await Promise.all(pods.map(({ metadata }) => this.api.delete(Pods, metadata, 0)));
    if (pods.filter(({ metadata }) => this.bound.delete(metadata.name)).length > 0) await this.catchUp();
  }

  /** Each DaemonSet's pod is tried on each node, so that it is the scheduler that says where they run. */
  async addNodes(
    wanted: { name: string; shape: Shape; zone?: string }[],
    scenario: Scenario,
  ): Promise<any[]> {
    if (wanted.length === 0) return [];
    const nodes = await Promise.all(
      wanted.map(({ name, shape, zone = scenario.zones[0] }) => {
        const { cpu, memory, pods, storage } = allocatable(shape);
        const labels = { ...(zone && { [LABELS.zone]: zone }), ...shapeLabels(shape), [HOST]: name };
        const room = { cpu: `${cpu}m`, memory, pods, 'ephemeral-storage': storage, ...shape.resources };
        this.nodes.add(name);
        return this.api.create(Nodes, {
          metadata: { name, labels: { ...scenario.commonLabels, ...labels } },
          spec: { taints: shape.taints },
          status: { allocatable: room as any },
        });
      }),
    );
    await this.catchUp();
    for (const { metadata, spec } of scenario.daemons) {
      await Promise.all(
        wanted.map(({ name }) => {
          const nodeSelectorTerms = [
            { matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] },
          ];
          const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } };
          return this.offer({
            metadata: { ...metadata, name: `${metadata.name}-${name}` },
            spec: { ...spec, affinity: { nodeAffinity } },
          });
        }),
      );
    }
    return nodes;
  }

  /** With their pods. */
  async removeNodes(names = [...this.nodes]): Promise<void> {
    if (names.length === 0) return;
    await this.remove(this.pods.filter(({ spec }) => names.includes(spec.nodeName)));
    await Promise.all(names.map((name) => this.api.delete(Nodes, { name })));
    for (const name of names) this.nodes.delete(name);
    await this.catchUp();
  }

  /** The scheduler hears of changes in order, so it knows of them all once it binds a pod that needs the last. */
  private async catchUp(): Promise<void> {
    const labels = { [MARKER]: String(++this.marks) };
    await this.api.patch(Nodes, { name: MARKER }, { metadata: { labels } });
    const metadata = { namespace: NAMESPACES[0].metadata.name, name: `${MARKER}-${this.marks}` };
    const spec = { nodeSelector: labels, containers: [{ name: 'c', image: 'none' }] };
    await this.submit({ metadata, spec }, (pod) => pod.spec.nodeName);
    await this.api.delete(Pods, metadata, 0);
  }

  private async submit(pod: any, isJudged: (pod: any) => unknown): Promise<any> {
    const { name } = pod.metadata;
    const seen: any[] = [];
    let look = () => {};
    this.listeners.set(name, (each) => (seen.push(each), look()));
    const { metadata } = await this.api.create(Pods, pod);
    const judged = await within(
      30_000,
      new Promise((resolve) => {
        look = () => {
          const found = seen.find((each) => each.metadata.uid === metadata?.uid && isJudged(each));
          if (found) resolve(found);
        };
        look();
      }),
    );
    this.listeners.delete(name);
    if (!judged) throw new Error(`The scheduler says nothing of ${JSON.stringify(seen.at(-1) ?? pod)}`);
    return judged;
  }

  private async follow(version: string): Promise<void> {
    const { signal } = this.closing;
    try {
      for (;;) {
        for await (const { object } of this.api.watch(Pods, {}, version, signal)) {
          version = object.metadata!.resourceVersion!;
          this.listeners.get(object.metadata!.name!)?.(object);
        }
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }
}
