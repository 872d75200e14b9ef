import { randomUUID } from 'node:crypto';
import { connect, createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Clock } from '@ebbtide/clock';
import { KubeClient, LeaseHolder, Leases, loadKubeconfig, Namespaces } from '@ebbtide/controller-kit';
import { homeNamespace } from '@ebbtide/sdk';
import { Leadership } from '@ebbtide/service';
import { listen } from '@ebbtide/sockets';
import { splice } from '@ebbtide/tunnel';
import { afterEach, describe, expect, it } from '@jest/globals';
import { eventually, ROOT, start } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const access = loadKubeconfig(stack.env['EBB_HOST_KUBECONFIG']!);
const log = { warn: () => undefined };
const endings: (() => unknown)[] = [];
afterEach(() => Promise.all(endings.splice(0).map((end) => end())));

/** A client whose calls fail while it is cut off. Its watches go on. */
function client() {
  const api = Object.assign(new KubeClient(access), { cutOff: false });
  const call = api.call.bind(api);
  api.call = (...args) => (api.cutOff ? Promise.reject(new Error('It is cut off.')) : call(...args));
  return api;
}

function candidate(name: string, identity: string, durationMs = 3_000) {
  const api = client();
  const state = { lost: false };
  const lease = new LeaseHolder(
    api,
    { namespace: 'default', name, identity, durationMs },
    log,
    {
      held: () => undefined,
      lost: () => (state.lost = true),
    },
    new Clock(),
  );
  endings.push(() => lease.release());
  return { api, lease, state, untilHeld: () => eventually(() => expect(lease.holds).toBe(true)) };
}

describe('a Lease', () => {
  it('is never held by two, and its holder stops before another takes it', async () => {
    const name = randomUUID();
    const all = ['a', 'b', 'c'].map((identity) => candidate(name, identity));
    const holders = () => all.filter(({ lease }) => lease.holds);
    const counts = new Set<number>();
    const sampler = setInterval(() => counts.add(holders().length), 2);
    endings.push(() => clearInterval(sampler));
    const first = await eventually(() => (expect(holders()).toHaveLength(1), holders()[0]!));
    counts.clear();
    first.api.cutOff = true;
    await eventually(() => expect([first.state.lost, holders().length]).toEqual([true, 1]));
    expect([...counts].sort()).toEqual([0, 1]);
  });

  it("lasts for its holder's duration, even if a standby has a shorter one", async () => {
    const name = randomUUID();
    const holder = candidate(name, 'a', 3_600_000);
    await holder.untilHeld();
    const standby = candidate(name, 'b', 2_000);
    await sleep(5_000);
    expect([holder.lease.holds, standby.lease.holds]).toEqual([true, false]);
  });

  it('is kept through an outage in which nobody took it', async () => {
    const { api, lease, state, untilHeld } = candidate(randomUUID(), 'a');
    await untilHeld();
    api.cutOff = true;
    await eventually(() => expect([lease.holds, lease.failure]).toEqual([false, 'It is cut off.']));
    api.cutOff = false;
    await untilHeld();
    expect(state.lost).toBe(false);
  });

  it('passes on without a wait when it is released, or to the successor of its holder', async () => {
    const [name, hourMs] = [randomUUID(), 3_600_000];
    const first = candidate(name, 'a', hourMs);
    await first.untilHeld();
    const second = candidate(name, 'b', hourMs);
    await first.lease.release();
    await second.untilHeld();
    await candidate(name, 'b', hourMs).untilHeld();
    await eventually(() => expect(second.state.lost).toBe(true));
  });

  it('stops the writes of a pass that is under way, and holds the next pass back', async () => {
    const [api, other, service] = [client(), new KubeClient(access), randomUUID()];
    const settings = {
      join: 'all',
      namespace: 'default',
      listen: { host: 'a', port: 1 },
      leaseDurationMs: 2_000,
    };
    const leadership = new Leadership(service, settings as never, log as never, new Clock());
    leadership.campaign(api, () => undefined);
    endings.push(() => leadership.resign());
    const outcomes: string[] = [];
    const controller = leadership.controller({
      name: 'test',
      reconcile: async () => {
        api.cutOff = outcomes.length === 0;
        if (api.cutOff) await eventually(() => expect(leadership.holds).toBe(false));
        const write = other.patch(Namespaces, { name: 'default' }, {});
        outcomes.push(
          await write.then(
            () => 'written',
            (error) => error.message,
          ),
        );
        return outcomes.length === 1 ? { at: 0 } : undefined;
      },
    });
    controller.enqueue('key');
    await eventually(() => expect(outcomes).toEqual([expect.stringContaining('does not hold its Lease')]));
    api.cutOff = false;
    await eventually(() => expect(outcomes.slice(1)).toEqual(['written']));
    await other.delete(Leases, { namespace: 'default', name: `ebbtide-${service}` });
  });
});

describe('replicas of a service', () => {
  /** They run one cluster that does not exist, so they have a Lease of their own. */
  function replica(index: number, env = {}) {
    const [port, ops] = [0, 1].map((offset) => stack.network.bidderPort(4 + 2 * index + offset));
    const service = start(process.execPath, [join(ROOT, 'dist/scaler/main.js')], {
      env: {
        ...stack.environmentOf('scaler'),
        EBBTIDE_JOIN: `${homeNamespace(stack.account)}/absent`,
        EBBTIDE_LEASE_DURATION: '3s',
        EBBTIDE_LISTEN: `127.0.0.1:${port}`,
        EBBTIDE_OPS_LISTEN: `127.0.0.1:${ops}`,
        ...env,
      },
    });
    endings.push(() => (service.child.kill('SIGCONT'), service.stop()));
    const untilSaid = (words: string) => eventually(() => expect(service.output.stdout).toContain(words));
    return { ...service, untilSaid, readiness: () => fetch(`http://127.0.0.1:${ops}/readyz`) };
  }

  it('end a leader that stood still while its standby took over', async () => {
    const first = replica(0);
    await first.untilSaid('Leading');
    const second = replica(1);
    await eventually(async () => expect((await second.readiness()).status).toBe(200));
    expect(second.output.stdout).not.toContain('Leading');
    first.child.kill('SIGSTOP');
    await second.untilSaid('Leading');
    first.child.kill('SIGCONT');
    expect(await first.done).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('Another replica has taken the Lease'),
    });
    expect(await second.stop()).toMatchObject({ code: 0 });
  });

  it('are not ready while the Lease names a leader that is dead', async () => {
    const dead = replica(0, { EBBTIDE_LEASE_DURATION: '10m' });
    await dead.untilSaid('Leading');
    dead.child.kill('SIGKILL');
    const standby = replica(1);
    await standby.untilSaid('Started');
    await eventually(async () =>
      expect(await (await standby.readiness()).json()).toEqual({
        ready: false,
        stage: 'starting',
        problems: {},
      }),
    );
    // The same identity takes the Lease back at once.
    await replica(0).untilSaid('Leading');
    await eventually(async () => expect((await standby.readiness()).status).toBe(200));
  });

  it('take over commands with no new connection to NATS', async () => {
    const first = replica(0);
    await first.untilSaid('Leading');
    let connections = 0;
    const way = createServer((socket) => {
      connections++;
      splice(socket, connect(stack.network.port('nats'), '127.0.0.1'));
    });
    await listen(way, { host: '127.0.0.1', port: 0 });
    endings.push(() => way.close());
    const second = replica(1, {
      EBBTIDE_NATS_URL: `nats://127.0.0.1:${(way.address() as AddressInfo).port}`,
    });
    // One to send, and one to receive.
    await eventually(() => expect(connections).toBe(2));
    way.close();
    await first.stop();
    await second.untilSaid('Leading');
  });

  it('wait for a dependency, and name it in readiness and the log', async () => {
    const waiting = replica(0, { EBBTIDE_NATS_TOKEN: 'hunter2' });
    await waiting.untilSaid("Can't connect to NATS");
    const answer = await waiting.readiness();
    expect([answer.status, await answer.json()]).toMatchObject([
      503,
      { problems: { nats: expect.stringContaining('Authorization') } },
    ]);
    expect(waiting.output.stdout).not.toContain('hunter2');
  });
});
