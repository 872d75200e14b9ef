import * as fs from 'node:fs';
import { request } from 'node:https';
import { createServer, type AddressInfo } from 'node:net';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readIfPresent } from '@ebbtide/files';
import { commandLines } from '@ebbtide/processes';
import { listen } from '@ebbtide/sockets';
import { splice } from '@ebbtide/tunnel';
import { jsonAnswer, UPGRADE_HEADERS, upgradedStream, type Attached } from '@ebbtide/volumes';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { deployment, pod, TestCluster } from '../support/cluster';
import { asRoot, eventually, kill, start, signal, whilePaused } from '../support/shell';
import { markSilent, Stack } from '../support/stack';
import {
  pvc,
  COUNTER,
  imageOf,
  inPod,
  lastCounted,
  mounting,
  serverPidsOf,
  untilEvent,
  volumeOf,
} from '../support/volumes';

/** The stack's loss grace is 40 s. An outage is a length of time, so this one wait is fixed. */
const OUTAGE_MS = 45_000;

const stack = await Stack.open();
let cluster: TestCluster;
let volume: any;

const counter = () =>
  eventually(async () => {
    const { items } = await cluster.get('pods', '-l', 'app=app');
    expect(items).toMatchObject([{ status: { phase: 'Running' } }]);
    return { name: items[0].metadata.name as string, node: items[0].spec.nodeName as string };
  }, 180_000);

/** Waits until the pod has gone on, and checks that the volume has every number once, in order. */
async function untilCountingPast(least: number) {
  const { name } = await counter();
  await eventually(async () => expect(await lastCounted(cluster, name)).toBeGreaterThan(least + 10));
  expect(await inPod(cluster, name, `awk '$1 != NR { print "line " NR " is " $0; exit }' /data/log`)).toBe(
    '',
  );
}

async function guestOf(node: string) {
  const { uid } = (await cluster.claims()).find(({ metadata }) => metadata.name === node)!.metadata;
  const guest = (await cluster.guests()).find(({ role }) => role.includes(uid));
  const init = fs.readFileSync(`/proc/${guest.pid}/task/${guest.pid}/children`, 'utf8').trim();
  const namespace = (pid: number | string) =>
    asRoot('readlink', `/proc/${pid}/ns/pid`).catch(() => undefined);
  const own = await namespace(init);
  const pidsOf = async (text: string) => {
    const all = fs
      .readdirSync('/proc')
      .filter((pid) => /^\d+$/.test(pid) && readIfPresent(`/proc/${pid}/cmdline`)?.includes(text));
    const spaces = await Promise.all(all.map(namespace));
    return all.filter((_, index) => spaces[index] === own).map(Number);
  };
  return { ...guest, pidsOf, read: (path: string) => asRoot('cat', `/proc/${init}/root${path}`) };
}

const metrics = async () =>
  (await fetch(`http://${stack.network.address('control-plane-ops')}/metrics`)).text();

beforeAll(async () => {
  cluster = await TestCluster.create(stack, 'faults', '--hold', '10m');
  await cluster.apply(pvc('data'), deployment('app', 1, mounting(['data'], { script: COUNTER })));
  await untilCountingPast(0);
  volume = await volumeOf(cluster, 'data');
});
afterAll(() => cluster.delete());

describe('a pod stalls, gets no error and goes on', () => {
  const stopped = (pids: number[]) => whilePaused(pids, () => sleep(OUTAGE_MS));
  const serverProcess = () => {
    const [pid] = [...commandLines()].find(
      ([pid, [program]]) =>
        program === '/volume-server' &&
        fs.readFileSync(`/proc/${pid}/mountinfo`, 'utf8').includes(volume.metadata.name),
    )!;
    return pid;
  };
  const outages: Record<string, (node: string) => Promise<unknown>> = {
    'the gateway stands still': () => stopped([stack.folder.daemon('gateway').pid()!]),
    'the gateway is killed, and with it the server': async () => {
      const supervisor = stack.folder.supervisor('user').pid()!;
      await whilePaused([supervisor], async () => {
        await kill(stack.folder.daemon('gateway').pid()!);
        await sleep(OUTAGE_MS);
      });
      await eventually(() => cluster.kubectl('get', 'nodes'));
    },
    "the volume's server stands still": () => stopped([serverProcess()]),
    "the volume's server is killed": () => kill(serverProcess()),
    "the node's end of the tunnel stands still, and is then killed": async (node) => {
      const agent = await (await guestOf(node)).pidsOf('agent.mjs');
      await whilePaused(agent, () => sleep(OUTAGE_MS), 'KILL');
    },
  };

  it.each(Object.keys(outages))('when %s', async (outage) => {
    const before = await counter();
    await outages[outage]!(before.node);
    await untilCountingPast(await eventually(() => lastCounted(cluster, before.name)));
    expect(await counter()).toEqual(before);
    expect(await cluster.kubectl('logs', before.name)).not.toMatch(/failed|error/);
  });

  it("when the operator's disk is full, and an Event and a metric say why", async () => {
    await cluster.apply(pvc('tight'));
    const tight = await eventually(
      async () => (await volumeOf(cluster, 'tight')) ?? Promise.reject(new Error('Not bound.')),
    );
    const disk = dirname(imageOf(stack, tight));
    fs.mkdirSync(disk);
    await asRoot('mount', '-t', 'tmpfs', '-o', `size=100m,uid=${process.getuid!()}`, 'disk', disk);
    try {
      await cluster.apply(pod('tight', mounting(['tight'])));
      await cluster.untilReady('tight');
      await start('dd', ['if=/dev/zero', `of=${disk}/ballast`, 'bs=1M']).done;
      const script =
        'head -c 20000000 /dev/urandom > /tmp/f && dd if=/tmp/f of=/tight/f bs=1M conv=fsync status=none && dd if=/tight/f iflag=direct bs=1M status=none | cmp - /tmp/f';
      const writing = cluster.startKubectl(['exec', 'tight', '--', 'sh', '-c', script]);
      await untilEvent(cluster, 'pvc/tight', /VolumeDiskFull.*writes wait/);
      expect(await metrics()).toMatch(/^ebbtide_volumes_stalled\S* 1$/m);
      expect(writing.child.exitCode).toBeNull();
      // Another disk's volume goes on.
      await untilCountingPast(await lastCounted(cluster, (await counter()).name));
      fs.rmSync(`${disk}/ballast`);
      expect(await writing.done).toMatchObject({ code: 0 });
      await eventually(async () => expect(await metrics()).toMatch(/^ebbtide_volumes_stalled\S* 0$/m));
      await cluster.kubectl('delete', 'pod/tight');
      await eventually(async () => expect((await volumeOf(cluster, 'tight')).status.server).toBeUndefined());
      await asRoot('/usr/sbin/e2fsck', '-fn', imageOf(stack, tight));
    } finally {
      await asRoot('umount', '-l', disk);
    }
  });
});

it("refuses a node another cluster's volume, one that is not attached to it, and bytes past the end", async () => {
  const other = await TestCluster.create(stack, 'faults-other');
  await other.apply(pvc('theirs'));
  const theirs = await eventually(
    async () => (await volumeOf(other, 'theirs')) ?? Promise.reject(new Error('Not bound.')),
  );
  const guest = await guestOf((await counter()).node);
  const {
    host,
    port,
    ca,
    certificate: cert,
  } = JSON.parse(await guest.read('/var/lib/ebbtide/joined.json')).tunnel;
  const tls = {
    host,
    port,
    ca,
    cert,
    key: await guest.read('/var/lib/ebbtide/node.key'),
    ALPNProtocols: [],
    agent: false,
  };
  const ask = (path: string, headers = {}) => request({ ...tls, path: `/v1/volumes/${path}`, headers }).end();

  await expect(jsonAnswer(ask(theirs.spec.handle))).rejects.toMatchObject({ code: 'not-found' });
  await expect(jsonAnswer(ask(theirs.metadata.name))).rejects.toMatchObject({ code: 'not-found' });
  await expect(jsonAnswer(ask((await volumeOf(cluster, 'tight')).spec.handle))).rejects.toThrow(
    'not attached to this node',
  );
  const connect = (attachment: string) =>
    upgradedStream(ask(`${volume.spec.handle}?attachment=${attachment}`, UPGRADE_HEADERS));
  await expect(connect('0'.repeat(20))).rejects.toMatchObject({ code: 'forbidden' });

  const { attachment, size } = await jsonAnswer<Attached>(ask(volume.spec.handle));
  const relay = createServer(
    (client) => void connect(attachment).then(({ socket }) => splice(client, socket)),
  );
  await listen(relay, { host: '127.0.0.1', port: 0 });
  // Or the pod's own client would take the connection back.
  const client = await guest.pidsOf('qemu-storage-daemon');
  await signal('STOP', client);
  try {
    const url = `nbd://127.0.0.1:${(relay.address() as AddressInfo).port}`;
    const io = async (command: string) =>
      (await start('qemu-io', ['-f', 'raw', '-c', command, url]).done).stdout;
    expect(await io(`read ${size - 4_096} 4096`)).toContain('read 4096/4096');
    expect(await io(`read ${size} 4096`)).toContain('read failed');
    expect(await io(`write ${size} 4096`)).toContain('write failed');
  } finally {
    relay.close();
    await signal('CONT', client);
  }
  expect(fs.statSync(imageOf(stack, volume)).size).toBe(size);
  await untilCountingPast(await lastCounted(cluster, (await counter()).name));
  await other.delete();
});

it('a node that was cut off in the middle of writes, and comes back, writes nothing after the next has attached', async () => {
  const old = await counter();
  const guest = await guestOf(old.node);
  // The second node is rented first, since the bidders must not get to end the first.
  const apart = {
    podAntiAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: [
        { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'app' } } },
      ],
    },
  };
  await cluster.apply(pod('spare', { spec: { affinity: apart } }));
  await cluster.untilReady('spare');
  await cluster.kubectl('delete', 'pod/spare');
  const link = (state: string) =>
    asRoot('env', 'PATH=/usr/sbin:/usr/bin:/sbin:/bin', 'ip', 'link', 'set', `sbx${guest.id}`, state);
  const bidders = ['bidder-1', 'bidder-2'].map((name) => stack.folder.daemon(name).pid()!);
  const confirmed = await lastCounted(cluster, old.name);
  await signal('STOP', bidders);
  try {
    await link('down');
    await markSilent(cluster, old.node);
    await eventually(async () => expect((await counter()).node).not.toBe(old.node), 180_000);
    await untilCountingPast(confirmed);
    const said = (await guest.read('/var/log/ebbtide/agent.log')).length;
    await link('up');
    await eventually(async () =>
      expect((await guest.read('/var/log/ebbtide/agent.log')).slice(said)).toMatch(
        /tunnel is down: the gateway closed it/,
      ),
    );
    expect(await guest.pidsOf('nbdfuse')).toHaveLength(1);
    await untilCountingPast(await lastCounted(cluster, (await counter()).name));
  } finally {
    await signal('CONT', bidders);
  }
  await eventually(async () => expect(await cluster.guests()).toHaveLength(1));
});

it('a guest that is killed in the middle of writes loses none that was synced, and leaves nothing on the host', async () => {
  const old = await counter();
  const guest = await guestOf(old.node);
  const device = /^\/dev\/(loop\d+) \/data /m.exec(await inPod(cluster, old.name, 'cat /proc/mounts'))![1];
  // Another guest may take the device, which then has another file.
  const backingFile = () => readIfPresent(`/sys/block/${device}/loop/backing_file`);
  const mounted = backingFile();
  const processes = await guest.pidsOf('');
  expect(mounted).toBeDefined();
  await inPod(
    cluster,
    old.name,
    '(while :; do dd if=/dev/urandom of=/data/dirty bs=1M count=30; done) >/dev/null 2>&1 &',
  );
  await eventually(() => inPod(cluster, old.name, '[ -s /data/dirty ]'));
  const confirmed = await lastCounted(cluster, old.name);
  await stack.whileStopped(['scaler'], async () => {
    await kill(guest.pid);
    await eventually(() => {
      expect(processes.filter((pid) => fs.existsSync(`/proc/${pid}`))).toEqual([]);
      expect(backingFile()).not.toBe(mounted);
    });
    expect(fs.readFileSync('/proc/self/mountinfo', 'utf8')).not.toContain(volume.spec.handle);
  });
  await eventually(async () => expect((await counter()).node).not.toBe(old.node), 180_000);
  expect(
    Number(await cluster.kubectl('logs', (await counter()).name).then((log) => log.split('\n')[0])),
  ).toBeGreaterThan(confirmed);
  await untilCountingPast(confirmed);

  await cluster.kubectl('scale', 'deployment/app', '--replicas=0');
  await eventually(() => expect(serverPidsOf(cluster)).toEqual([]));
  await asRoot('/usr/sbin/e2fsck', '-fn', imageOf(stack, volume));
});
