import { setTimeout as sleep } from 'node:timers/promises';
import { Clock } from '@ebbtide/clock';
import { Informer, isNodeReady, Nodes, Pods, type KubeClient } from '@ebbtide/controller-kit';
import type { KubeObject } from '@ebbtide/sdk';
import type { Pod } from 'kubernetes-types/core/v1';

const LIMIT_MS = 180_000;

/** In milliseconds since the epoch. */
export type PodTimes = Record<
  'created' | 'registered' | 'kubeletReported' | 'nodeReady' | 'bound' | 'ready',
  number
>;

/**
 * Creates a pod in a cluster with no nodes, and times it until it is Ready, by watch. Both sides of the
 * benchmark are timed by this. The pod is deleted afterwards.
 */
export async function timePod(
  api: KubeClient,
  name: string,
  alongside?: () => Promise<void>,
): Promise<PodTimes> {
  const quiet = { warn: (): void => undefined };
  const [pods, nodes] = [
    new Informer(api, Pods, quiet, new Clock()),
    new Informer(api, Nodes, quiet, new Clock()),
  ];
  const signal = AbortSignal.timeout(LIMIT_MS);
  const when = <T extends KubeObject>(
    informer: Informer<T>,
    holds: (object: T) => boolean,
  ): Promise<number> =>
    new Promise((resolve, reject) => {
      informer.onChange((object) => holds(object) && resolve(Date.now()));
      signal.addEventListener('abort', () =>
        reject(new Error(`Pod ${name} was not Ready in ${LIMIT_MS / 1_000}s.`)),
      );
    });
  try {
    await Promise.all([pods.synced, nodes.synced]);
    if (nodes.list().length + pods.list().length > 0)
      throw new Error('The cluster must start with no node and no pod.');
    const container = {
      name: 'app',
      image: 'ebbtide.local/busybox:1',
      command: ['sleep', '3600'],
      resources: { requests: { cpu: '100m' } },
    };
    // The scheduler retries on whole seconds. Rounds that follow each other closely would all meet the same phase.
    await sleep(Math.random() * 1_000);
    const created = Date.now();
    const [registered, kubeletReported, nodeReady, bound, ready] = await Promise.all([
      when(nodes, () => true),
      when(nodes, ({ status }) => Boolean(status?.nodeInfo?.kubeletVersion)),
      when(nodes, isNodeReady),
      when(pods, ({ spec }) => spec?.nodeName !== undefined),
      when(pods, isPodReady),
      api.create(Pods, { metadata: { namespace: 'default', name }, spec: { containers: [container] } }),
      alongside?.(),
    ]);
    await api.delete(Pods, { namespace: 'default', name }, 0);
    return { created, registered, kubeletReported, nodeReady, bound, ready };
  } finally {
    pods.stop();
    nodes.stop();
  }
}

export function isPodReady({ status }: Pod): boolean {
  return status?.conditions?.some((each) => each.type === 'Ready' && each.status === 'True') ?? false;
}
