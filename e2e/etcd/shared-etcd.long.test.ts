import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { etcdAdmin } from '@ebbtide/local-stack';
import { jsonLines } from '@ebbtide/sdk';
import { minorOf, minorsOf } from '@ebbtide/toolchain';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const etcd = await etcdAdmin(stack.record);

const IN_DEFAULT = '/api/v1/namespaces/default';
/** The API server has no cache of these, so each list is read from etcd. */
const TEMPLATES = `${IN_DEFAULT}/podtemplates`;
const TEMPLATE_COUNT = 40;

/** Calls a new cluster's API server as a pod would: with no gateway between, and no second attempt. */
async function directCaller(name: string, version: string) {
  await stack.ebb('cluster', 'create', name, '--wait', '--version', version, '--sleep-after', 'never');
  const cluster = await stack.api.getCluster(name);
  const secret = `cluster-${cluster.spec.id}-access`;
  const { data } = await stack.hostingJson('secret', '-n', cluster.metadata.namespace, secret);
  const access = { ca: atob(data.ca), cert: atob(data.cert), key: atob(data.key) };
  const open = (path: string, body?: object) =>
    new Promise<IncomingMessage>((resolve, reject) => {
      const options = { ...access, servername: 'kubernetes', method: body ? 'POST' : 'GET' };
      request(cluster.status.instance!.address + path, options, resolve)
        .on('error', reject)
        .end(JSON.stringify(body));
    });
  const call = async (path: string, body?: object) => {
    const response = await open(path, body);
    const answer = await text(response);
    if (response.statusCode! >= 300) throw new Error(`${path}: ${answer}`);
    return JSON.parse(answer);
  };
  /** A watch's events, up to the first that passes the test. Any other end is an error. */
  const watch = async (path: string, isLast: (event: Event) => boolean) => {
    const events: Event[] = [];
    for await (const event of jsonLines<Event>(await open(path))) {
      events.push(event);
      if (event.type === 'ERROR' || !event.type) break;
      if (isLast(event)) return events;
    }
    throw new Error(`${path} ended with ${JSON.stringify(events.at(-1))}`);
  };
  return { call, watch };
}

interface Event {
  type?: string;
  object: { metadata: { name?: string; annotations?: object } };
}

/** Repeats each step until the work is done, and fails if one of them does. */
async function during(work: () => Promise<unknown>, ...steps: (() => Promise<unknown>)[]) {
  let isDone = false;
  const repeat = async (step: () => Promise<unknown>) => {
    while (!isDone) await step().then(() => sleep(5));
  };
  const results = await Promise.allSettled([work().finally(() => (isDone = true)), ...steps.map(repeat)]);
  expect(results.flatMap((result) => (result.status === 'rejected' ? String(result.reason) : []))).toEqual(
    [],
  );
}

const FROM_CONDA = minorsOf().filter((minor) => minorOf(minor).conda);

describe.each(FROM_CONDA)('a cluster of Kubernetes %s on the shared etcd', (version) => {
  const name = `sharing-${version.replace('.', '-')}`;
  let api: Awaited<ReturnType<typeof directCaller>>;
  const writeElsewhere = () => etcd.data.put('/elsewhere/key', 'value');
  const isDefault = ({ object }: Event) => object.metadata.name === 'default';

  beforeAll(async () => {
    api = await directCaller(name, version);
    for (let index = 0; index < TEMPLATE_COUNT; index++)
      await api.call(TEMPLATES, {
        metadata: { name: `large-${index}`, annotations: { filler: 'x'.repeat(200_000) } },
        template: { spec: { containers: [{ name: 'app', image: 'none' }] } },
      });
  });
  afterAll(async () => {
    await stack.ebb('cluster', 'delete', name, '--wait');
    await etcd.erase('elsewhere', '/elsewhere');
  });

  it('serves a watch with no resourceVersion of a quiet kind, after a write of another', async () => {
    await writeElsewhere();
    expect((await api.watch('/api/v1/namespaces?watch=1', isDefault)).at(-1)?.type).toBe('ADDED');
    expect((await api.watch(`${TEMPLATES}?watch=1`, () => true)).at(-1)?.type).toBe('ADDED');
  });

  // Kubernetes 1.33 has streaming lists switched off.
  (version === '1.33' ? it.skip : it)('serves a streaming list, after a write of another', async () => {
    await writeElsewhere();
    const query = 'watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true';
    const events = await api.watch(`/api/v1/namespaces?${query}`, ({ type }) => type === 'BOOKMARK');
    expect(events.some(isDefault)).toBe(true);
    expect(events.at(-1)?.object.metadata.annotations).toMatchObject({ 'k8s.io/initial-events-end': 'true' });
  });

  it('lists a quiet kind at the revision of a write of another kind, and reads its own writes', () =>
    during(async () => {
      for (let round = 0; round < 5; round++) {
        const { metadata } = await api.call(`${IN_DEFAULT}/configmaps`, {
          metadata: { generateName: 'own-' },
        });
        expect(JSON.stringify(await api.call(`${IN_DEFAULT}/configmaps`))).toContain(metadata.name);
        const query = `resourceVersion=${metadata.resourceVersion}&resourceVersionMatch=NotOlderThan`;
        const quiet = await api.call(`/api/v1/namespaces?${query}`);
        expect(Number(quiet.metadata.resourceVersion)).toBeGreaterThanOrEqual(
          Number(metadata.resourceVersion),
        );
      }
    }, writeElsewhere));

  it("fails no write, list or watch while other clusters' users come and go", async () => {
    let [writes, lists] = [0, 0];
    const write = async () => {
      await api.call(`${IN_DEFAULT}/configmaps`, { metadata: { generateName: 'during-' } });
      writes++;
    };
    const list = async () => {
      expect((await api.call(TEMPLATES)).items).toHaveLength(TEMPLATE_COUNT);
      lists++;
    };
    const comeAndGo = async () => {
      for (let round = 0; round < 20; round++) {
        await etcd.confine('elsewhere', '/elsewhere');
        await etcd.erase('elsewhere', '/elsewhere');
        await sleep(100);
      }
    };
    const watch = () => api.watch('/apis/scheduling.k8s.io/v1/priorityclasses?watch=1', () => true);
    await during(comeAndGo, write, write, write, list, watch);
    const { items } = await api.call(`${IN_DEFAULT}/configmaps`);
    const written = items.filter(({ metadata }: Event['object']) => metadata.name?.startsWith('during-'));
    expect([written.length, lists > 0]).toEqual([writes, true]);
  });
});
