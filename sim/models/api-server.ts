import type { Process } from '../engine/loop';
import { world } from '../world';
import { merged, Store, type Stored } from './store';
import { Watch } from './watch';

export interface Response extends AsyncIterable<Buffer> {
  statusCode: number;
  headers?: Record<string, string>;
}

interface Request {
  method: string;
  url: URL;
  contentType: string | undefined;
  body: string | undefined;
  caller: Process | undefined;
}

const PATH = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?$/;
const FIRST_STATUS: Record<string, object> = {
  pods: { phase: 'Pending' },
  nodeclaims: { phase: 'Pending' },
  computecontracts: { phase: 'Requesting' },
  persistentvolumes: { phase: 'Pending' },
  volumes: {},
};

/** As much of Kubernetes' HTTP API as the services use. */
export class ApiServer {
  readonly store = new Store();
  /** Until this time, its watches stay open but deliver nothing. */
  staleUntil = 0;
  watches: Watch[] = [];
  /** False while its control plane is stopped or starting. */
  isUp = true;
  /** Whether the sender of the request that is being served has died, or has stopped waiting for it. */
  isAbandoned = false;
  /** By object and manager: the part of the status that it applied. */
  private readonly applied = new Map<string, Map<string, Stored>>();

  constructor(
    readonly name: string,
    private readonly mayEvict: (pod: Stored) => boolean = () => true,
  ) {
    world.servers.set(name, this);
  }

  serve({ method, url, contentType, body: text, caller }: Request): Response {
    if (!this.isUp) return reply(503, { message: 'it is not running' });
    if (/^\/(readyz|livez)/.test(url.pathname)) return reply(200, {});
    const [, namespace, plural = '', name, part] = PATH.exec(url.pathname) ?? [];
    if (method === 'GET' && world.faults.strikes('failed read', `${this.name}${url.pathname}`))
      // A 404 that names no object is what a server gives for a kind that it does not serve yet.
      return reply(world.random.pick([404, 429, 500, 503]), { message: 'the read failed' });
    if (method === 'GET' && !name) return this.read(plural, namespace, url.searchParams, caller);
    if (plural === 'events') return reply(201, {});

    const { store } = this;
    const [body, by] = [text && JSON.parse(text), caller?.name];
    const present = store.get(plural, { namespace, name: name ?? body.metadata.name });
    const isApply = contentType === 'application/apply-patch+yaml';
    if (!present && (!name || (isApply && !part)))
      return reply(201, store.create(plural, { ...body, status: FIRST_STATUS[plural] }, by));
    if (!present) return reply(404, { message: `${name} not found`, details: { name } });
    if (!name) return reply(409, { message: 'it already exists' });
    if (method === 'GET') return reply(200, present);

    const expected = (body.deleteOptions ?? body).preconditions ?? body.metadata ?? {};
    if (['uid', 'resourceVersion'].some((key) => expected[key] && expected[key] !== present.metadata[key]))
      return reply(409, { message: 'the object has been modified' });
    if (part === 'eviction' && !this.mayEvict(present))
      return reply(429, { message: "it would violate the pod's disruption budget" });
    if (method === 'DELETE' || part === 'eviction') {
      if (body.deleteOptions?.dryRun) return reply(200, {});
      if (part === 'eviction')
        store.patch(plural, present, {
          status: withConditions(present.status, [{ type: 'DisruptionTarget', status: 'True' }]),
        });
      store.delete(plural, present, by, body.gracePeriodSeconds);
      return reply(200, {});
    }
    if (part === 'status') {
      const manager = url.searchParams.get('fieldManager');
      const isStrategic = contentType === 'application/strategic-merge-patch+json';
      const replaced = method === 'PUT' ? body.status : merged(present.status, body.status);
      const patched = isStrategic ? withConditions(present.status, body.status.conditions) : replaced;
      const status = manager ? this.applyStatus(present, manager, body.status) : patched;
      return reply(200, store.put(plural, { ...present, status }, by));
    }
    return reply(200, store.put(plural, method === 'PUT' ? body : merged(present, body), by));
  }

  stop(): void {
    this.isUp = false;
    for (const watch of this.watches.splice(0)) watch.destroy();
  }

  forgetEnded(): void {
    this.watches = this.watches.filter((watch) => !watch.dropIfOrphaned());
  }

  private read(
    plural: string,
    namespace: string | undefined,
    query: URLSearchParams,
    caller?: Process,
  ): Response {
    const terms = (key: string): string[][] =>
      query
        .get(key)
        ?.split(',')
        .map((term) => term.split('=')) ?? [];
    const [labels, fields] = [terms('labelSelector'), terms('fieldSelector')];
    const selects = (object: Stored): boolean =>
      (!namespace || object.metadata.namespace === namespace) &&
      labels.every(([key, value]) => object.metadata.labels?.[key!] === value) &&
      fields.every(([path, value]) => {
        const found = path!
          .replace('!', '')
          .split('.')
          .reduce((at: any, key) => at?.[key], object);
        return ((found ?? '') === value) !== path!.endsWith('!');
      });
    if (!query.has('watch')) {
      const metadata = { resourceVersion: String(this.store.history.length) };
      return reply(200, { metadata, items: this.store.list(plural).filter(selects) });
    }
    const watch = new Watch(
      this.store,
      `${caller?.name}'s ${plural}`,
      caller,
      (change) => change.plural === plural && selects((change.after ?? change.before)!),
      () => this.staleUntil,
    );
    this.watches.push(watch);
    return watch.start(Number(query.get('resourceVersion')), Number(query.get('timeoutSeconds')) * 1_000);
  }

  private applyStatus({ metadata, status }: Stored, manager: string, part: Stored): Stored {
    const parts = this.applied.get(metadata.uid) ?? new Map<string, Stored>();
    const others = Object.entries(status).filter(([key]) => !(key in (parts.get(manager) ?? {})));
    this.applied.set(metadata.uid, parts.set(manager, part));
    const conditions = [...parts.values()].flatMap((each) => each.conditions ?? []);
    return { ...Object.fromEntries(others), ...part, conditions };
  }
}

function withConditions(status: Stored, conditions: Stored[]): Stored {
  const others = status.conditions?.filter(
    ({ type }: Stored) => !conditions.some((each) => each.type === type),
  );
  return { ...status, conditions: [...(others ?? []), ...conditions] };
}

function reply(statusCode: number, body: object): Response {
  const bytes = Buffer.from(JSON.stringify(body));
  return {
    statusCode,
    headers: {},
    async *[Symbol.asyncIterator]() {
      yield bytes;
    },
  };
}
