import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigMaps, KubeClient, pathOf, ServiceAccounts } from '@ebbtide/controller-kit';
import { run } from '@ebbtide/processes';
import { anonymousResidentOf } from '../control-plane/processes';
import { Reader } from '../control-plane/reader';
import { Rig } from '../control-plane/rig';
import { compare, hardware, milliseconds, printLine, size, timeOf, verdictOf } from '../figures';
import type { Listing } from './lister';

const TARGET = 2;
const ROUNDS = 3;
const AT_ONCE = 4;
const OBJECTS = 150;
const FILLER = 'x'.repeat(1_000_000);
const PAUSE_MS = 11;
/** For garbage to be collected, and a start's other work to end. */
const SETTLE_MS = 4_000;
const SAMPLE_MS = 250;
const SMALL = pathOf(ServiceAccounts, { namespace: 'default', name: 'default' });

const KINDS = [
  {
    title: 'ConfigMaps, which the API server caches',
    type: ConfigMaps,
    content: { data: { filler: FILLER } },
  },
  {
    title: 'PodTemplates, which it reads from etcd',
    type: { ...ConfigMaps, kind: 'PodTemplate', plural: 'podtemplates' },
    content: { template: { spec: { containers: [{ name: 'app', image: 'none', args: [FILLER] }] } } },
  },
];

export function largeLists(signal: AbortSignal): Promise<boolean> {
  return Rig.with(signal, async (rig) => {
    await rig.create('quiet', 'never');
    const neighbour = new Reader(await rig.access('quiet'));
    printLine(
      `\nneighbours:lists: one cluster lists ${OBJECTS} MB, unpaged, ${AT_ONCE} times at once. Medians and ranges of ${ROUNDS} rounds, on ${hardware()}`,
    );
    const verdicts: boolean[] = [];
    try {
      for (const kind of KINDS) verdicts.push(await measure(rig, neighbour, kind));
    } finally {
      neighbour.close();
    }
    return verdicts.every(Boolean);
  });
}

async function measure(
  rig: Rig,
  neighbour: Reader,
  { title, type, content }: (typeof KINDS)[number],
): Promise<boolean> {
  const noisy = await rig.create(type.plural, 'never');
  const access = await rig.access(type.plural);
  const api = new KubeClient(access);
  for (let index = 0; index < OBJECTS; index++)
    await api.create(type, { metadata: { namespace: 'default', name: `large-${index}` }, ...content });
  api.close();
  const listing: Listing = { access, path: pathOf(type, { namespace: 'default' }), atOnce: AT_ONCE };
  const [etcd, programs] = [[rig.pid('etcd')], rig.pidsOf(noisy)];

  const [calm, loaded, spans, sizes]: [number[], number[], number[], number[]] = [[], [], [], []];
  const [etcdBefore, etcdPeaks, ownPeaks]: [number[], number[], number[]] = [[], [], []];
  await slowestDuring(neighbour, sleep(SETTLE_MS));
  while (loaded.length < ROUNDS) {
    rig.signal.throwIfAborted();
    etcdBefore.push(anonymousResidentOf(etcd));
    const startedAt = performance.now();
    const lists = run(process.execPath, [join(import.meta.dirname, 'lister.js'), JSON.stringify(listing)]);
    const [slowest, etcdPeak, ownPeak] = await Promise.all([
      slowestDuring(neighbour, lists),
      peakDuring(etcd, lists),
      peakDuring(programs, lists),
    ]);
    const span = performance.now() - startedAt;
    spans.push(span);
    loaded.push(slowest);
    etcdPeaks.push(etcdPeak);
    ownPeaks.push(ownPeak);
    sizes.push(...(JSON.parse(await lists) as number[]));
    await sleep(SETTLE_MS);
    // The slowest of more requests is slower, so both sides get the same time.
    calm.push(await slowestDuring(neighbour, sleep(span)));
  }
  await rig.gateway.deleteCluster(type.plural);

  printLine(`  ${title}:`);
  const isShielded = compare(
    "a neighbour's slowest GET, against its quiet one",
    loaded,
    calm,
    TARGET,
    milliseconds,
  );
  const isSpared = compare("etcd's peak memory, against before", etcdPeaks, etcdBefore, TARGET, size);
  const areWhole = sizes.every((bytes) => bytes > OBJECTS * FILLER.length);
  printLine(
    `  The lists took up to ${milliseconds(Math.max(...spans))}, and their control plane up to ${size(Math.max(...ownPeaks))}. All were whole: ${verdictOf(areWhole)}`,
  );
  return isShielded && isSpared && areWhole;
}

async function slowestDuring(reader: Reader, work: Promise<unknown>): Promise<number> {
  return mostDuring(work, PAUSE_MS, () => timeOf(() => reader.read(SMALL)));
}

function peakDuring(pids: number[], work: Promise<unknown>): Promise<number> {
  return mostDuring(work, SAMPLE_MS, () => Promise.resolve(anonymousResidentOf(pids)));
}

async function mostDuring(
  work: Promise<unknown>,
  pauseMs: number,
  sample: () => Promise<number>,
): Promise<number> {
  const ended = new AbortController();
  const end = (): void => ended.abort();
  work.then(end, end);
  let most = 0;
  for (; !ended.signal.aborted; await sleep(pauseMs)) most = Math.max(most, await sample());
  await work;
  return most;
}
