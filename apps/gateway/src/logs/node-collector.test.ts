import { createInterface } from 'node:readline';
import { duplexPair, type Duplex } from 'node:stream';
import type { LogWrite, StoredLog } from '@ebbtide/sdk';
import type { OutputRequest } from '@ebbtide/tunnel';
import { beforeEach, expect, it } from '@jest/globals';
import type { Pod } from 'kubernetes-types/core/v1';
import { NodeCollector, type CollectorPorts } from './node-collector';
import { runsOf } from './runs';

const NODE = { name: 'dev-node1', uid: 'node' };
const RUNNING = { state: { running: {} } };
const exited = (exitCode: number, containerID = 'a') => ({
  terminated: { exitCode, reason: 'Error', containerID },
});

let now: number, requests: OutputRequest[], writes: LogWrite[], stored: Map<string, StoredLog>;
/** The node's answer, as a value or as a raw line. */
let answer: (request: OutputRequest) => unknown;
let collector: NodeCollector;

function podOf(status: object, metadata: object = {}): Pod {
  const containerStatuses: any = [{ name: 'app', restartCount: 0, containerID: 'a', ...status }];
  return {
    metadata: { namespace: 'default', name: 'web', uid: 'uid', ...metadata },
    spec: { containers: [{ name: 'app' }] },
    status: { containerStatuses },
  };
}

const output = (text: string, key = 'uid/app/0') => ({
  key,
  cursor: text.slice(0, 8),
  base64: btoa(text),
  skipped: false,
});
const texts = () => writes.flatMap((write) => (write.output ? atob(write.output.base64) : []));

const ports: CollectorPorts = {
  dial: () => {
    const [ours, theirs] = duplexPair();
    createInterface({ input: theirs }).on('line', (line) => {
      requests.push(JSON.parse(line));
      const reply = answer(JSON.parse(line));
      theirs.write(`${typeof reply === 'string' ? reply : JSON.stringify(reply)}\n`);
    });
    return Promise.resolve(ours);
  },
  cronJobOf: () => Promise.resolve('nightly'),
  stored: () => Promise.resolve([...stored.values()]),
  store: (batch) => {
    writes.push(...batch);
    const logs = batch.map(
      ({ log, after, output }) => ({ ...log, cursor: output?.cursor ?? after }) as StoredLog,
    );
    for (const log of logs) stored.set(log.id, log);
    return Promise.resolve(logs);
  },
};
const start = (changed: Partial<CollectorPorts> = {}) =>
  (collector = new NodeCollector(NODE, { ...ports, ...changed }, { now: () => now }));

beforeEach(() => {
  [now, requests, writes, stored, answer] = [1e6, [], [], new Map(), () => []];
  start();
});

it('stores nothing while a container is silent, and asks for nothing once it has ended', async () => {
  collector.observe(podOf(RUNNING));
  await collector.collect();
  await collector.collect();
  expect([writes.length, collector.isIdle]).toEqual([1, false]);
  answer = () => [output('bye')];
  collector.observe(podOf({ state: exited(3) }));
  await collector.collect();
  await collector.flush();
  expect([texts(), requests.length, collector.isIdle]).toEqual([['bye'], 3, true]);
  expect([...stored.values()]).toMatchObject([{ state: 'Terminated', exitCode: 3, complete: true }]);
});

it('takes no output for a pod that is not bound to the node, or that the node created itself', async () => {
  collector.observe(podOf(RUNNING));
  collector.observe(podOf(RUNNING, { uid: 'mirror', annotations: { 'kubernetes.io/config.mirror': 'x' } }));
  answer = () => [output('forged', 'other/app/0'), output('forged', 'mirror/app/0'), output('own')];
  await collector.collect();
  expect(texts()).toEqual(['own']);
});

it('gives the same pod another log on another node', () => {
  const idOn = (uid: string) => runsOf(podOf(RUNNING), { ...NODE, uid })[0]?.id;
  expect(idOn('one')).not.toBe(idOn('other'));
});

it.each([
  ['is not JSON', 'secret'],
  ['has another shape', [{ key: 1 }]],
  ['is too long for one container', [output('x'.repeat(2 ** 20 + 1))]],
  ['is too long as a whole', 'x'.repeat(6 * 2 ** 20)],
])('keeps the exit code, and says that the end is missing, if the answer %s', async (_, reply) => {
  answer = () => reply;
  collector.observe(podOf({ state: exited(3) }));
  await collector.collect();
  expect(writes).toMatchObject([{ log: { exitCode: 3, complete: false }, output: undefined }]);
});

it('slows a node that prints without end, and still takes what its quiet containers print', async () => {
  const flood = output('x'.repeat(2 ** 20));
  answer = ({ maxBytesEach }) => [maxBytesEach < 2 ** 20 ? output('quiet') : flood];
  collector.observe(podOf(RUNNING));
  for (let round = 0; round < 30; round++) await collector.collect();
  expect([texts().filter((text) => text !== 'quiet').length, texts().at(-1)]).toEqual([24, 'quiet']);
});

it('ends a flush although the node always claims to have more', async () => {
  answer = () => [output('x'.repeat(2 ** 20)), { key: 'other', tooLarge: true }];
  collector.observe(podOf(RUNNING));
  await collector.flush();
  expect(texts().length).toBe(48);
});

it('stores output later if the archive fails, without asking the node for it again', async () => {
  let isDown = true;
  start({ store: (batch) => (isDown ? Promise.reject(new Error('down')) : ports.store(batch)) });
  answer = ({ containers }) => (containers[0]?.cursor ? [] : [output('once')]);
  collector.observe(podOf(RUNNING));
  await expect(collector.collect()).rejects.toThrow('down');
  isDown = false;
  await collector.collect();
  expect(texts()).toEqual(['once']);
});

it('flushes on a new stream if the tunnel has moved since the last collection', async () => {
  const streams: Duplex[] = [];
  start({ dial: async () => (streams.unshift(await ports.dial()), streams[0]!) });
  collector.observe(podOf(RUNNING));
  await collector.collect();
  streams[0]?.push(null);
  streams[0]?.cork();
  answer = () => [output('bye')];
  await collector.flush();
  expect([texts(), streams.length]).toEqual([['bye'], 2]);
});

it('follows a pod for a while after it was deleted by force', async () => {
  collector.observe(podOf(RUNNING), true);
  await collector.collect();
  now += 10_000;
  answer = () => [output('killed')];
  await collector.collect();
  expect([writes.at(-1)?.log, texts(), collector.isIdle]).toMatchObject([
    { state: 'Unknown' },
    ['killed'],
    true,
  ]);
});

it("continues an earlier collector's work, although the pod is gone", async () => {
  answer = () => [output('one')];
  collector.observe(podOf(RUNNING));
  await collector.collect();
  await start().collect();
  expect(requests.at(-1)?.containers).toEqual([{ key: 'uid/app/0', cursor: 'one' }]);
  expect(collector.isIdle).toBe(true);
});

it('asks only once if the agent is too old to have logs', async () => {
  let dials = 0;
  start({ dial: () => Promise.reject(new Error(`the node could not connect: ${++dials}`)) });
  collector.observe(podOf(RUNNING));
  await collector.collect();
  await collector.flush();
  expect([dials, writes, collector.isIdle]).toEqual([1, [], true]);
});

it('keeps each run of a restarting container with its own exit code', async () => {
  const waiting = { waiting: { reason: 'CrashLoopBackOff' } };
  for (const status of [
    { state: waiting, lastState: exited(1) },
    { restartCount: 1, containerID: 'b', state: { waiting: {} }, lastState: exited(1) },
    { restartCount: 1, containerID: 'b', state: waiting, lastState: exited(2, 'b') },
    { restartCount: 2, containerID: 'c', ...RUNNING, lastState: exited(2, 'b') },
  ]) {
    collector.observe(podOf(status));
    await collector.collect();
  }
  const runs = [...stored.values()].map(({ restart, exitCode }) => [restart, exitCode]);
  expect(runs).toEqual([
    [0, 1],
    [1, 2],
    [2, undefined],
  ]);
});

it('keeps why an image could not be pulled, also after the pod is deleted', async () => {
  for (const state of [
    { waiting: { reason: 'ErrImagePull', message: 'not found' } },
    { waiting: { reason: 'ImagePullBackOff' } },
    { terminated: { exitCode: 137, reason: 'ContainerStatusUnknown' } },
  ]) {
    collector.observe(podOf({ state }));
    await collector.collect();
  }
  expect(writes).toMatchObject([{ log: { reason: 'ErrImagePull', message: 'not found' } }]);
});

it.each([
  ['Job', 'nightly-1', { kind: 'CronJob', name: 'nightly' }],
  ['ReplicaSet', 'web-abc', { kind: 'Deployment', name: 'web' }],
])('finds the owner of a %s', async (kind, name, owner) => {
  const metadata = {
    labels: { 'pod-template-hash': 'abc' },
    ownerReferences: [{ kind, name, controller: true }],
  };
  collector.observe(podOf(RUNNING, metadata));
  await collector.collect();
  expect(writes[0]?.log.owners).toEqual([{ kind, name }, owner]);
});
