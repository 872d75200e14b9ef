import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { readState, writeState } from '@ebbtide/files';
import { LocalDigitalOcean, REGION, type Droplet } from '@ebbtide/local-cloud';
import { ensureAccount, MAX_BIDDERS } from '@ebbtide/local-stack';
import { generateKeyPair } from '@ebbtide/pki';
import { parseCloudConfig } from '@ebbtide/sandbox';
import { GatewayClient, rentalUid } from '@ebbtide/sdk';
import { afterAll, afterEach, beforeAll, describe, expect, it } from '@jest/globals';
import { decodeJwt } from 'jose';
import { pod, TestCluster } from '../support/cluster';
import { SandboxDroplets } from '../support/droplets';
import { participant } from '../support/market';
import { Vouching } from '../support/peer';
import { eventually, ROOT, start } from '../support/shell';
import { Stack } from '../support/stack';

const CREATE = 'POST /v2/droplets';
const SECRETS = '/root/secrets/publicdomainrelay.com/market';
const stack = await Stack.open();
const bus = await stack.connectBus();
const vouching = new Vouching(stack, await participant(stack, 'local'));
const account = await ensureAccount(stack.folder, stack.record, 'cloud');
const guests = await SandboxDroplets.create(stack);
let boots = true;
const cloud = await LocalDigitalOcean.start({
  boot: (droplet) => (boots ? guests.boot(droplet) : stuck(droplet)),
  end: (droplet) => guests.end(droplet),
});
const runs: ReturnType<typeof start>[] = [];
let cluster: TestCluster;

/** The cloud has no guest for it, and never reports it active. */
async function stuck(droplet: Droplet) {
  Object.defineProperty(droplet, 'status', { get: () => 'new', set: () => undefined });
  return '10.0.0.2';
}

const droplets = () => [...cloud.droplets.values()];
const creates = () => cloud.calls.filter(({ operation }) => operation === CREATE);
const logs = () => runs.map(({ output }) => output.stdout + output.stderr).join('');

/** Asks for a node that no pod needs, and holds it. */
async function rent() {
  await stack.ebb('cluster', 'set', cluster.name, '--hold', '1h');
  await eventually(async () => expect((await cluster.provision(bus, 'small')).outcome).toBe('claimed'));
}

function filesOf({ userData }: Droplet) {
  const added = parseCloudConfig(userData).write_files.filter(({ path }) => path.startsWith(SECRETS));
  return Object.fromEntries(
    added.map(({ path, content }) => [
      path.slice(SECRETS.length + 1),
      gunzipSync(Buffer.from(content, 'base64')).toString(),
    ]),
  );
}

/** Never as root: under root, it runs in a user namespace, where it has no power over this machine. */
function runBidder(...args: string[]) {
  const command = [
    process.execPath,
    join(ROOT, 'dist/bidder/main.js'),
    ...args,
    join(stack.dir, 'cloud.json'),
  ];
  // `stop` must see the running bidder's open files, which it can't from another user namespace.
  const powerless =
    args[0] === 'stop'
      ? ['nsenter', '--user', '--preserve-credentials', `--target=${runs.at(-1)!.child.pid}`]
      : ['unshare', '--user'];
  const [program, ...rest] = process.getuid?.() === 0 ? [...powerless, ...command] : command;
  const env = { EBB_BIDDER_DIGITALOCEAN_TOKEN: cloud.token, EBB_BIDDER_PASSWORD: account.appPassword };
  runs.push(start(program!, rest, { env }));
  return runs.at(-1)!;
}

async function startBidder(settings: object, digitalocean: object = {}) {
  await runs.at(-1)?.stop();
  writeFileSync(
    join(stack.dir, 'cloud.json'),
    JSON.stringify({
      account: { did: account.did },
      serves: [stack.account],
      plcUrl: `http://${stack.network.address('plc')}`,
      allowedRanges: ['127.0.0.0/8'],
      stateDir: join(stack.dir, 'cloud'),
      driver: 'digitalocean',
      digitalocean: {
        apiUrl: cloud.url,
        region: REGION,
        maxDroplets: 2,
        maxPricePerHour: 0.1,
        ...digitalocean,
      },
      ...settings,
    }),
  );
  const { output } = runBidder();
  await eventually(() => expect(output.stdout + output.stderr).toContain('"Started"'), 30_000);
  await vouching.only(account.did);
}

const WITH_URL = { url: `http://127.0.0.1:${stack.network.bidderPort(MAX_BIDDERS - 1)}` };

beforeAll(async () => {
  cluster = await TestCluster.create(stack, 'cloud');
});
afterEach(async () => {
  [boots, cloud.faultFor] = [true, () => undefined];
  await cluster.kubectl('delete', 'pods', '--all', '--force');
  await cluster.forgetClaims();
  expect([droplets(), guests.running(), cloud.violations]).toEqual([[], [], []]);
  cloud.calls.length = 0;
});
afterAll(async () => {
  await runs.at(-1)?.stop();
  await cloud.stop();
  await vouching.takeBack();
  await cluster.delete();
  await bus.close();
});

describe('the digitalocean driver', () => {
  it.each([
    ['with a URL', WITH_URL],
    ['with no URL', {}],
  ])('of a bidder %s serves a node that runs a pod, and takes it back', async (_, settings) => {
    await startBidder(settings);
    cloud.faultFor = ({ operation }) => (operation === CREATE ? { takesEffect: true } : undefined);
    await cluster.apply(pod('app', { script: 'echo hello' }));
    await cluster.untilReady('app');
    expect(await cluster.kubectl('logs', 'app')).toBe('hello\n');
    const claim = await cluster.lastClaim();
    expect(claim.status.bidder).toBe(account.did);
    expect(droplets()).toMatchObject([{ status: 'active', size: { slug: 's-2vcpu-4gb' } }]);

    // What any process on the droplet could read from the metadata service.
    const files = filesOf(droplets()[0]!);
    expect(Object.keys(files)).toEqual(['accept.json', 'token']);
    const { exp, iat } = decodeJwt(files['token']!);
    expect(exp! - iat!).toBe(900);
    const gateway = new GatewayClient({ url: stack.env['EBB_URL']!, ca: stack.ca, token: files['token'] });
    const claimUid = rentalUid(claim);
    await expect(gateway.join({ claimUid, publicKey: generateKeyPair().publicKey })).rejects.toThrow(
      'the key with which this node first joined',
    );
    await eventually(async () =>
      expect(await gateway.sendAgentLog({ claimUid, lines: [] })).toEqual({ wanted: false }),
    );

    const repository = await fetch(
      `http://${stack.network.address('pds')}/xrpc/com.atproto.sync.getRepo?did=${account.did}`,
    );
    const published = await repository.text();
    expect(published).toContain('preissued-token');
    expect(published + logs()).not.toContain(files['token']);
    expect(published + logs() + droplets()[0]!.userData + files['accept.json']).not.toContain(cloud.token);
    expect(readFileSync(`/proc/${runs.at(-1)!.child.pid}/cmdline`, 'utf8')).not.toContain(cloud.token);

    runs.at(-1)!.child.kill('SIGKILL');
    await startBidder(settings);
    await cluster.kubectl('exec', 'app', '--', 'true');
    await stack.ebb('cluster', 'set', cluster.name, '--hold', '0');
    await cluster.kubectl('delete', 'pod/app', '--now');
    await cluster.untilNoNodes();
    expect([droplets(), guests.running(), creates().length]).toEqual([[], [], 1]);
  });

  it('tells the requester why the cloud gave no droplet', async () => {
    await startBidder(WITH_URL);
    cloud.faultFor = ({ operation }) =>
      operation === CREATE ? { status: 422, message: 'The account is at its limit.' } : undefined;
    await rent();
    const { status } = await cluster.untilClaim({ teardown: 'Done' });
    expect(status.message).toContain('DigitalOcean refused the request (422)');
    expect(logs()).toContain('The account is at its limit.');
  });

  it('deletes a droplet that never boots', async () => {
    await startBidder(WITH_URL, { bootTimeout: '2s' });
    boots = false;
    await rent();
    const { status } = await cluster.untilClaim({ teardown: 'Done' });
    expect(status.message).toContain('did not boot within 2 s');
    expect([droplets(), creates().length]).toEqual([[], 1]);
  });

  it('deletes a droplet when its contract expires', async () => {
    await startBidder(WITH_URL);
    boots = false;
    await rent();
    await cluster.untilClaim({ phase: 'Running' });
    await eventually(() => expect(droplets()).toHaveLength(1));
    await runs.at(-1)!.stop();
    // With a short lifetime, the requester would release the guest first. So only the bidder's copy of the end moves.
    const file = join(stack.dir, 'cloud/contracts', `${droplets()[0]!.name.replace('ebb-', '')}.json`);
    writeState(file, { ...readState(file), expiresAt: new Date(0).toISOString() });
    await startBidder(WITH_URL);
    const { status } = await cluster.untilClaim({ teardown: 'Done' });
    expect(status.message).toContain('expired');
    expect(droplets()).toEqual([]);
  });

  it('deletes its droplets at `ebb bidder stop`', async () => {
    await startBidder(WITH_URL);
    boots = false;
    await rent();
    await eventually(() => expect(droplets()).toHaveLength(1));
    expect(await runBidder('stop').done).toMatchObject({ code: 0, stderr: '' });
    expect(droplets()).toEqual([]);
  });
});
