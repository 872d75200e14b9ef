import { ConfigMaps, KubeClient, pathOf, type KubeAccess } from '@ebbtide/controller-kit';
import type { Kind, KubeObject } from '@ebbtide/sdk';
import { compare, milliseconds, printLine } from '../figures';
import { Reader } from './reader';
import { inTurns } from './turns';

const NAMESPACE = 'default';
const OBJECTS = 200;
const Roles: Kind<KubeObject> = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role', plural: 'roles' };

/** What the tuning costs a client. Ebbtide keeps a watch cache for ConfigMaps, and none for Roles. */
export async function compareLatencies(
  ours: KubeAccess,
  stock: KubeAccess,
  signal: AbortSignal,
): Promise<void> {
  for (const kind of [ConfigMaps, Roles]) {
    const [a, b] = [await Subject.open(ours, kind, signal), await Subject.open(stock, kind, signal)];
    const turns = { batches: 5, each: 30, signal };
    printLine(
      `  ${OBJECTS} ${kind.kind}s, directly at the API server. A watch is timed from the write to its event.`,
    );
    compare('list', ...(await inTurns([() => a.list(), () => b.list()], turns)), undefined, milliseconds);
    compare(
      'watch',
      ...(await inTurns([() => a.change(), () => b.change()], turns)),
      undefined,
      milliseconds,
    );
    await Promise.all([a.close(), b.close()]);
  }
}

/** Objects of one kind in one cluster, and a watch on them. */
class Subject {
  private readonly reader: Reader;
  private changes = 0;

  private constructor(
    private readonly api: KubeClient,
    private readonly kind: Kind<KubeObject>,
    private readonly events: AsyncGenerator<{ type: string }>,
  ) {
    this.reader = new Reader(api.access);
  }

  static async open(access: KubeAccess, kind: Kind<KubeObject>, signal: AbortSignal): Promise<Subject> {
    const api = new KubeClient(access);
    const annotations = { text: 'x'.repeat(1_000) };
    for (let index = 0; index < OBJECTS; index++)
      await api.create(kind, { metadata: { namespace: NAMESPACE, name: `object-${index}`, annotations } });
    const { resourceVersion } = await api.list(kind, { namespace: NAMESPACE });
    return new Subject(api, kind, api.watch(kind, { namespace: NAMESPACE }, resourceVersion, signal));
  }

  list(): Promise<unknown> {
    return this.reader.read(pathOf(this.kind, { namespace: NAMESPACE }));
  }

  async change(): Promise<void> {
    const patch = { metadata: { labels: { change: String(++this.changes) } } };
    await Promise.all([
      this.modified(),
      this.api.patch(this.kind, { namespace: NAMESPACE, name: 'object-0' }, patch),
    ]);
  }

  async close(): Promise<void> {
    await this.events.return(undefined);
    this.reader.close();
    this.api.close();
  }

  private async modified(): Promise<void> {
    const next = await this.events.next();
    if (next.done) throw new Error(`The watch of ${this.kind.plural} ended.`);
    if (next.value.type !== 'MODIFIED') await this.modified();
  }
}
