import { randomBytes } from 'node:crypto';
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { Clock } from '@ebbtide/clock';
import { pollUntil } from '@ebbtide/concurrency';
import { LocalDigitalOcean, SIZES, type Fault } from '@ebbtide/local-cloud';
import { parseCloudConfig } from '@ebbtide/sandbox';
import { afterEach, beforeEach, describe, expect, it } from '@jest/globals';
import { pino } from 'pino';
import { chooseDriver } from '../choose-driver';
import { parseCommandLine } from '../command-line';
import { loadConfig } from '../load-config';
import type { Order } from '../order';
import type { CloudDriver } from './cloud-driver';

const CREATE = 'POST /v2/droplets';
const LIST = 'GET /v2/droplets';
const DELETE = 'DELETE /v2/droplets/{droplet_id}';
const ID = 'aaaaaaaaaaaa';
const SMALL: Order = {
  cpus: 2,
  memoryMiB: 4_096,
  diskMiB: 20_480,
  userData: '#cloud-config\n',
  expiresAt: '',
};
const TINY = { ...SMALL, cpus: 1, memoryMiB: 512 };

let now: number;
let cloud: LocalDigitalOcean;
let folder: string;
let logged: string;
const clock = Object.assign(new Clock(), { now: () => now });

beforeEach(async () => {
  [now, logged] = [1_800_000_000_000, ''];
  cloud = await LocalDigitalOcean.start();
  folder = mkdtempSync(join(tmpdir(), 'bidder-cloud-'));
  writeFileSync(join(folder, 'token'), `${cloud.token}\n`);
});
afterEach(async () => {
  await cloud.stop();
  rmSync(folder, { recursive: true });
  expect(cloud.violations).toEqual([]);
  expect(logged + JSON.stringify(cloud.calls)).not.toContain(cloud.token);
});

const callsOf = (operation: string) => cloud.calls.filter((call) => call.operation === operation);
const droplets = () => [...cloud.droplets.values()];
const fail = (operation: string, fault: Fault) =>
  (cloud.faultFor = (call) => (call.operation === operation ? fault : undefined));
const mend = () => (cloud.faultFor = () => undefined);

/** A bidder's driver, from a configuration file. Making another with the same name is a restart. */
async function bidder({ name = 'a', contracts = new Set([ID]), settings = {}, more = {} } = {}) {
  const did = `did:plc:${name.repeat(24)}`;
  const digitalocean = { region: 'fra1', maxDroplets: 3, maxPricePerHour: 1, apiUrl: cloud.url, ...settings };
  const file = join(folder, 'bidder.json');
  writeFileSync(
    file,
    JSON.stringify({
      ...{ account: { did, appPassword: 'sesame' }, serves: [did], url: 'http://127.0.0.1:1' },
      ...{ stateDir: join(folder, name), allowedRanges: ['127.0.0.0/8'], driver: 'digitalocean' },
      digitalocean: { ...digitalocean, tokenFile: join(folder, 'token') },
      ...more,
    }),
  );
  const driver = (await chooseDriver(loadConfig(parseCommandLine([file]), {}), {
    store: { get: (id: string) => (contracts.has(id) ? { id } : undefined) } as any,
    issuer: undefined as any,
    log: pino({}, { write: (line) => void (logged += line) }),
    clock,
  })) as CloudDriver;
  const launch = (id = ID, order = SMALL, files = { '/secret': 'sesame' }) =>
    driver.boot({ id, order, address: '', notes: {}, files: async () => files });
  return {
    driver,
    launch,
    /** Resolves once the first create has been answered. */
    async boot(...args: Parameters<typeof launch>) {
      const answers = () => logged.match(/Created a machine|Creating a machine failed/g)?.length ?? 0;
      const before = answers();
      contracts.add(args[0] ?? ID);
      await launch(...args);
      expect(await pollUntil(() => answers() > before, { timeoutMs: 20_000, intervalMs: 2 })).toBe(true);
    },
    async pass(seconds: number) {
      for (let left = seconds; left > 0; left -= 5) {
        now += Math.min(left, 5) * 1_000;
        await driver.reconcile();
      }
    },
  };
}

async function started(options?: Parameters<typeof bidder>[0]) {
  const made = await bidder(options);
  await made.driver.reconcile();
  return made;
}

async function running() {
  const made = await started();
  await made.boot();
  const droplet = Object.assign(droplets()[0]!, { status: 'active', address: '10.114.0.2' });
  await made.pass(5);
  return { ...made, droplet };
}

describe('a contract', () => {
  it("gets a tagged droplet with the requester's user data and the bidder's files, until it ends", async () => {
    const vpcUuid = '00000000-0000-4000-8000-000000000000';
    const { driver, boot, pass } = await started({ settings: { sshKeys: [7], vpcUuid } });
    const userData =
      '#cloud-config\nwrite_files: [{path: /a, content: "no", permissions: 0640}]\nruncmd: [ls]';
    await boot(ID, { ...SMALL, userData });
    expect(callsOf(CREATE).map(({ body }) => body)).toMatchObject([
      {
        ...{ name: `ebb-${ID}`, region: 'fra1', image: 'ubuntu-24-04-x64', ssh_keys: [7], vpc_uuid: vpcUuid },
        tags: [expect.stringMatching(/^ebb-bidder:\w{24}$/), `ebb-contract:${ID}`],
      },
    ]);
    const { write_files, runcmd } = parseCloudConfig(droplets()[0]!.userData);
    expect(runcmd).toEqual(['ls']);
    expect(write_files).toMatchObject([
      { path: '/a', content: 'no', permissions: '640' },
      { path: '/secret', permissions: '0600', encoding: 'gz+b64' },
    ]);
    expect(gunzipSync(Buffer.from(write_files[1]!.content, 'base64')).toString()).toBe('sesame');

    expect(driver.status(ID)).toEqual({ phase: 'starting' });
    Object.assign(droplets()[0]!, { status: 'active', address: '10.114.0.2' });
    await pass(5);
    expect(driver.status(ID)).toEqual({ phase: 'running', address: '10.114.0.2' });
    await driver.end(ID);
    await driver.end(ID);
    expect(droplets()).toEqual([]);
    expect(callsOf(DELETE)).toHaveLength(1);
  });

  it('is taken back after a restart, however long that took', async () => {
    await running();
    now += 3_600_000;
    const { driver } = await bidder();
    expect(driver.status(ID).phase).not.toBe('ended');
    await driver.reconcile();
    expect(driver.status(ID).phase).toBe('running');
    expect(callsOf(CREATE)).toHaveLength(1);
  });

  it('is ended from a ledger of format 1, without opening the driver', async () => {
    cpSync(join(import.meta.dirname, 'fixtures/ledger-1'), join(folder, 'a/cloud'), { recursive: true });
    cloud.add({ name: 'a', status: 'active', size: SIZES[0]!, tags: [], userData: '' });
    await (await bidder()).driver.end(ID);
    expect(droplets()).toEqual([]);
  });

  it('ends when its droplet is powered off, which is still billed', async () => {
    const { driver, droplet, pass } = await running();
    Object.assign(droplet, { status: 'off', locked: true });
    await pass(30);
    expect(driver.status(ID).phase).toBe('running');
    droplet.locked = false;
    await pass(30);
    expect(driver.status(ID)).toMatchObject({ phase: 'ended', reason: 'guest_poweroff' });
    await driver.end(ID);
    expect(droplets()).toEqual([]);
  });

  it('ends when its droplet is gone, and not when a list leaves it out or fails', async () => {
    const { driver, droplet, pass } = await running();
    droplet.unlisted = true;
    await pass(60);
    fail(LIST, { status: 503 });
    await pass(600);
    expect(driver.status(ID).phase).toBe('running');
    mend();
    cloud.droplets.clear();
    await pass(5);
    expect(driver.status(ID)).toMatchObject({ message: 'The machine is gone from the cloud.' });
    await driver.end(ID);
  });

  it('leaves nothing if it ends while its create is under way', async () => {
    const { driver, launch } = await started();
    await launch();
    await driver.end(ID);
    expect([callsOf(CREATE).length, droplets()]).toEqual([1, []]);
  });
});

describe('the size', () => {
  it.each<[string, Partial<Order>]>([
    ['s-1vcpu-1gb', { cpus: 1, memoryMiB: 1_024, diskMiB: 25_600 }],
    ['s-2vcpu-4gb', { cpus: 1, memoryMiB: 1_025 }],
    ['s-2vcpu-4gb', { cpus: 2, memoryMiB: 64 }],
    ['s-4vcpu-8gb', { diskMiB: 81_921 }],
  ])('is %s for %j: the cheapest that can be had, on any page', async (slug, order) => {
    const cheap = { vcpus: 8, memory: 16_384, disk: 320, price_hourly: 0.001 };
    cloud.largestPage = 2;
    cloud.sizes = [
      { ...cheap, slug: 'sold-out', available: false },
      { ...cheap, slug: 'elsewhere', regions: ['nyc3'] },
      { ...cheap, slug: 'gpu', gpu_info: { count: 1 } },
      ...SIZES,
    ];
    await (await started()).boot(ID, { ...SMALL, ...order });
    expect(droplets()[0]!.size.slug).toBe(slug);
  });

  it('makes a guest unservable that no size holds, or whose size alone is over the ceiling', async () => {
    const { driver } = await started({ settings: { maxPricePerHour: 0.04 } });
    expect(driver.whyUnsupported(SMALL)).toBeUndefined();
    expect(driver.whyUnsupported({ ...SMALL, cpus: 3 })).toContain('ceiling on price');
    expect(driver.whyUnsupported({ ...SMALL, cpus: 5 })).toContain('no size');
  });

  it('refuses to open for a region that has none', async () => {
    const { driver } = await bidder({ settings: { region: 'xyz9' } });
    await expect(driver.open()).rejects.toThrow('check that xyz9 is one');
  });
});

describe('the ceilings', () => {
  it('count a droplet before the cloud has answered, and across a restart, until it is deleted', async () => {
    const settings = { maxDroplets: 1 };
    const first = await started({ settings });
    const booting = first.boot();
    expect(first.driver.allocate(TINY, [])).toEqual({ full: expect.stringContaining('ceiling on machines') });
    await expect(first.launch('bbbbbbbbbbbb')).rejects.toThrow('ceiling on machines');
    await booting;
    const { driver } = await started({ settings });
    expect(driver.allocate(TINY, [])).toHaveProperty('full');
    await driver.end(ID);
    expect(driver.allocate(TINY, [])).toHaveProperty('address');
  });

  it('allow droplets whose prices add up to exactly the ceiling', async () => {
    const { driver, boot } = await started({ settings: { maxPricePerHour: 0.05 } });
    await boot();
    expect(driver.allocate(TINY, [])).toHaveProperty('address');
    expect(driver.allocate(SMALL, [])).toEqual({ full: expect.stringContaining('ceiling on price') });
  });

  it("count a droplet that has no contract and can't be deleted yet", async () => {
    const { droplet } = await running();
    droplet.locked = true;
    rmSync(join(folder, 'a'), { recursive: true });
    const { driver, pass } = await started({ contracts: new Set(), settings: { maxDroplets: 1 } });
    expect(driver.allocate(TINY, [])).toHaveProperty('full');
    droplet.locked = false;
    await pass(30);
    expect(driver.allocate(TINY, [])).toHaveProperty('address');
  });
});

describe('user data', () => {
  const withBytes = (count: number) => ({
    ...SMALL,
    userData: `#cloud-config\nruncmd: [x${randomBytes(count / 2).toString('hex')}]`,
  });

  it("is unservable if it would pass 64 KiB with the bidder's files", async () => {
    const { driver } = await started();
    expect(driver.whyUnsupported(withBytes(28_000))).toBeUndefined();
    expect(driver.whyUnsupported(withBytes(40_000))).toContain('too large');
    const userData = '#cloud-config\nwrite_files: 3';
    expect(driver.whyUnsupported({ ...SMALL, userData })).toContain('must be a list');
  });

  it('is not sent if the files make it too large after all', async () => {
    const { driver, boot } = await started();
    await boot(ID, SMALL, { '/secret': randomBytes(60_000).toString('hex') });
    expect(driver.status(ID)).toMatchObject({ message: expect.stringContaining('user data does not fit') });
    expect(callsOf(CREATE)).toEqual([]);
  });
});

describe.each<[string, Fault]>([
  ['is lost', {}],
  ['is a 500', { status: 500 }],
  ['is a 504', { status: 504 }],
])('a create whose answer %s', (_, fault) => {
  it('is not repeated, and its droplet is found, even late and after a restart', async () => {
    fail(CREATE, { ...fault, takesEffect: true });
    const first = await started();
    await first.boot();
    Object.assign(droplets()[0]!, { unlisted: true, status: 'active' });
    await first.pass(30);
    const { driver, pass } = await started();
    droplets()[0]!.unlisted = false;
    await pass(5);
    expect(driver.status(ID).phase).toBe('running');
    expect([callsOf(CREATE).length, droplets().length]).toEqual([1, 1]);
  });

  it('ends the contract if no droplet appears, and one that appears later is swept', async () => {
    fail(CREATE, { ...fault, takesEffect: true });
    const { driver, boot, pass } = await started();
    await boot();
    droplets()[0]!.unlisted = true;
    await pass(120);
    const why = fault.status ? `failed (${fault.status})` : 'did not answer';
    expect(driver.status(ID)).toMatchObject({ message: `No machine was created: DigitalOcean ${why}.` });
    await driver.end(ID);
    droplets()[0]!.unlisted = false;
    await pass(30);
    expect([callsOf(CREATE).length, droplets()]).toEqual([1, []]);
  });

  it('keeps a release, and a stop, unconfirmed until the droplet is found', async () => {
    fail(CREATE, { ...fault, takesEffect: true });
    const { driver, boot, pass } = await started();
    await boot();
    droplets()[0]!.unlisted = true;
    await expect(driver.end(ID)).rejects.toThrow('has not shown yet');
    await expect(driver.close()).rejects.toThrow('may still be billed');
    droplets()[0]!.unlisted = false;
    await pass(5);
    await driver.end(ID);
    expect(droplets()).toEqual([]);
  });
});

describe('the sweep', () => {
  it("deletes the bidder's droplets that have no contract, on every page, and no others", async () => {
    cloud.largestPage = 2;
    await (await started({ name: 'b' })).boot('bbbbbbbbbbbb');
    const contracts = new Set<string>();
    const { boot, pass } = await started({ contracts });
    await boot();
    const [theirs, ours] = droplets();
    const [owner, contract] = ours!.tags as [string, string];
    const add = (...tags: string[]) => cloud.add({ ...ours!, tags });
    const kept = [theirs, ours, add(), add(contract), add(owner), add(`${owner}0`, contract)];
    add(owner, contract);
    for (const id of ['1', '2', '3']) add(owner, `ebb-contract:${id.repeat(12)}`);
    await pass(5);
    expect(droplets()).toEqual(kept);
    contracts.clear();
    await pass(5);
    expect(droplets()).toEqual(kept.filter((droplet) => droplet !== ours));
  });

  it("is a part of closing, which leaves another bidder's droplets", async () => {
    const { droplet } = await running();
    cloud.add({ ...droplet, tags: [droplet.tags[0]!, 'ebb-contract:cccccccccccc'] });
    await (await started({ name: 'b' })).boot();
    const theirs = droplets().at(-1);
    await (await bidder()).driver.close();
    expect(droplets()).toEqual([theirs]);
  });

  it('costs an idle bidder two calls a minute, and one an hour for the sizes', async () => {
    const { pass } = await started();
    cloud.calls.length = 0;
    await pass(3_600);
    expect([callsOf(LIST).length, cloud.calls.length]).toEqual([120, 121]);
  });
});

describe('a cloud that fails', () => {
  it.each([
    [401, 'DigitalOcean refused the API token (401)'],
    [403, 'the API token lacks a permission (403)'],
    [422, 'DigitalOcean refused the request (422)'],
  ])('ends the contract at a %d to the create, and only the log has its words', async (status, why) => {
    fail(CREATE, { status, message: `Too many for ${cloud.token}.` });
    const { driver, boot, pass } = await started({ settings: { maxDroplets: 1 } });
    await boot();
    await pass(60);
    expect(driver.status(ID)).toMatchObject({ phase: 'ended', message: `No machine was created: ${why}.` });
    expect(logged).toContain('Too many for [token].');
    await driver.end(ID);
    expect(driver.allocate(SMALL, [])).toHaveProperty('address');
    expect(callsOf(CREATE)).toHaveLength(1);
  });

  it('declines while its token is refused, and takes a new one from the file', async () => {
    const { driver, pass } = await running();
    cloud.token += 'new';
    await expect((await bidder()).driver.open()).rejects.toThrow('refused the API token (401)');
    await pass(30);
    expect(driver.allocate(SMALL, [])).toEqual({ full: 'DigitalOcean refused the API token (401)' });
    await expect(driver.end(ID)).rejects.toThrow('401');
    writeFileSync(join(folder, 'token'), cloud.token);
    await pass(5);
    await driver.end(ID);
    expect(driver.allocate(SMALL, [])).toHaveProperty('address');
    expect(droplets()).toEqual([]);
  });

  it('declines, and calls no guest unservable, until it has read the sizes', async () => {
    fail('GET /v2/sizes', { status: 503 });
    const { driver, pass } = await started();
    expect(driver.whyUnsupported(SMALL)).toBeUndefined();
    expect(driver.allocate(SMALL, [])).toEqual({ full: 'DigitalOcean failed (503)' });
    mend();
    await pass(5);
    expect(driver.allocate(SMALL, [])).toHaveProperty('address');
  });

  it.each<[string, () => Fault['headers']]>([
    ['retry-after', () => ({ 'retry-after': 40, 'ratelimit-reset': now / 1_000 + 3_000 })],
    ['ratelimit-reset', () => ({ 'ratelimit-reset': now / 1_000 + 40 })],
  ])('gets no call after a 429 until its %s, and then the create again', async (_, headers) => {
    const { driver, boot, pass } = await started();
    fail(CREATE, { status: 429, headers: headers() });
    await boot();
    mend();
    const before = cloud.calls.length;
    await pass(39);
    expect(cloud.calls).toHaveLength(before);
    expect(driver.allocate(SMALL, [])).toEqual({ full: "DigitalOcean's rate limit is reached" });
    await pass(35);
    expect(droplets()).toHaveLength(1);
  });

  it('gets no call after it has said that none remains', async () => {
    const { pass } = await started();
    cloud.headers = { 'ratelimit-remaining': 0, 'ratelimit-reset': now / 1_000 + 200 };
    cloud.calls.length = 0;
    await pass(199);
    expect(cloud.calls).toHaveLength(1);
    await pass(5);
    expect(cloud.calls).toHaveLength(2);
  });

  it('ends the contract if the rate limit outlasts the boot time-out', async () => {
    fail(CREATE, { status: 429 });
    const { driver, boot, pass } = await started();
    await boot();
    await pass(300);
    const message = "No machine was created: DigitalOcean's rate limit is reached.";
    expect(driver.status(ID)).toMatchObject({ message });
    mend();
    await pass(120);
    expect(droplets()).toEqual([]);
  });

  it('gives up a deferred create at a restart', async () => {
    fail(CREATE, { status: 429 });
    await (await started()).boot();
    expect((await bidder()).driver.status(ID)).toMatchObject({
      message: expect.stringContaining('restarted'),
    });
  });

  it('deletes a droplet that never boots, and backs off while the cloud refuses that', async () => {
    const { driver, boot, pass } = await started();
    await boot();
    droplets()[0]!.locked = true;
    await pass(295);
    expect(driver.status(ID).phase).toBe('starting');
    await pass(5);
    expect(driver.status(ID)).toMatchObject({ message: 'The machine did not boot within 300 s.' });
    for (let second = 0; second < 60; second++, now += 1_000)
      await expect(driver.end(ID)).rejects.toThrow('422');
    expect(callsOf(DELETE).length).toBeLessThan(8);
    droplets()[0]!.locked = false;
    now += 30_000;
    await driver.end(ID);
    expect(droplets()).toEqual([]);
  });

  it.each<Fault>([{ status: 500 }, { takesEffect: true }])('repeats a delete after %j', async (fault) => {
    const { driver, pass } = await running();
    fail(DELETE, fault);
    await expect(driver.end(ID)).rejects.toThrow('DigitalOcean');
    mend();
    await pass(5);
    await driver.end(ID);
    expect(droplets()).toEqual([]);
  });
});

describe('a change of driver', () => {
  it('is refused while the other driver has guests', async () => {
    await running();
    await expect(bidder({ more: { driver: 'qemu', digitalocean: undefined } })).rejects.toThrow('in a cloud');
    mkdirSync(join(folder, 'b/guests', ID), { recursive: true });
    await expect(bidder({ name: 'b' })).rejects.toThrow('on this machine');
  });
});
