import { Clock } from '@ebbtide/clock';
import { within } from '@ebbtide/concurrency';
import { Deployments, Informer, KubeClient, Pods, type KubeAccess } from '@ebbtide/controller-kit';
import { ANNOTATIONS } from '@ebbtide/sdk';
import { timeOf } from '../figures';
import type { StockControlPlane } from '../stock-control-plane';
import { until } from '../until';
import type { Rig } from './rig';

const NAMESPACE = 'default';
const LIMIT_MS = 60_000;
const POLL_MS = 10;
/** Long enough that a cluster never sleeps between two calls of a round. */
export const SLEEP_AFTER = '2s';

/** In milliseconds from the start. */
export type WakeTimes = Record<'listed' | 'pod', number>;

/** One request, which the front holds. The cluster must be asleep, and is asleep again afterwards. */
export async function wakeOurs(rig: Rig, name: string): Promise<WakeTimes> {
  const times = await timeWake(await rig.access(name), rig.signal, (api) => api.list(Pods));
  await rig.asleep(name);
  return times;
}

/** Nothing holds a request for the baseline, so it is asked until it answers. */
export async function wakeStock(
  stock: StockControlPlane,
  controllersAtOnce: boolean,
  signal: AbortSignal,
): Promise<WakeTimes> {
  const times = await timeWake(stock.access, signal, async (api) => {
    stock.startApiServer();
    if (controllersAtOnce) stock.startControllers();
    await until('a list from the baseline', () => api.list(Pods).then(Boolean, () => false), signal, POLL_MS);
    if (!controllersAtOnce) stock.startControllers();
  });
  await stock.stop();
  return times;
}

/** Both sides are timed by this, on a new connection. It leaves no Deployment and no pod. */
async function timeWake(
  access: KubeAccess,
  signal: AbortSignal,
  list: (api: KubeClient) => Promise<unknown>,
): Promise<WakeTimes> {
  const api = new KubeClient(access);
  const ref = { namespace: NAMESPACE, name: 'app' };
  const listed = await timeOf(() => list(api));
  const pods = new Informer(api, Pods, { warn: () => undefined }, new Clock(), { namespace: NAMESPACE });
  try {
    const seen = new Promise<boolean>((resolve) => pods.onChange(() => resolve(true)));
    const rest = await timeOf(async () => {
      const labels = { app: ref.name };
      await api.create(Deployments, {
        // No node is to be rented for it.
        metadata: { ...ref, annotations: { [ANNOTATIONS.notDemand]: 'true' } },
        spec: {
          selector: { matchLabels: labels },
          template: { metadata: { labels }, spec: { containers: [{ name: 'app', image: 'app' }] } },
        },
      });
      if (!(await within(LIMIT_MS, seen))) throw new Error('The Deployment got no pod.');
    });
    await api.delete(Deployments, ref);
    await until('the pod to go', () => pods.list().length === 0, signal);
    return { listed, pod: listed + rest };
  } finally {
    pods.stop();
    api.close();
  }
}
