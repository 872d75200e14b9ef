import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { connect } from 'nats';
import * as market from '@ebbtide/market';
import { Bus, COMMANDS, refOf } from '@ebbtide/sdk';
import { defaultMinor } from '@ebbtide/toolchain';
import { TestCluster } from '../support/cluster';
import { participant } from '../support/market';
import { ROOT, start } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const nats = { url: `nats://${stack.network.address('nats')}`, token: stack.record.secrets.nats };
const bus = await Bus.connect(nats);
const UID = '00000000-0000-0000-0000-000000000000';
/** The minor version that is this many after the stack's newest. */
const minor = (steps: number) => `1.${Number(defaultMinor().slice(2)) + steps}`;
let cluster: TestCluster;
let ref: any;
let before: string;

/** A Cluster's status changes by itself, as its storage is measured. */
const stored = async () =>
  (await stack.hostingJson('ebbtide,secrets', '-A')).items
    .map(
      ({ kind, metadata }: any) =>
        `${metadata.name} ${kind === 'Cluster' ? metadata.generation : metadata.resourceVersion}`,
    )
    .join('\n');

beforeAll(async () => {
  cluster = await TestCluster.create(stack, 'taken');
  ref = refOf(await stack.api.getCluster('taken'));
  before = await stored();
});
afterAll(() => Promise.all([bus.close(), cluster.delete()]));

describe('the CLI', () => {
  it.each([
    [['cluster', 'create', 'Bad_Name'], /name must be 1 to 63 lowercase letters/],
    [['cluster', 'create', 'x'.repeat(64)], /name must be 1 to 63/],
    [['cluster', 'create', 'taken'], /already have a cluster named taken/],
    [['cluster', 'create', 'ok', '--hold', '5 minutes'], /--hold.*such as 90s/],
    [['cluster', 'create', 'ok', '--max-nodes', '0'], /--max-nodes.*from 1 to 1000/],
    [['cluster', 'create', 'ok', '--node-lifetime', '59s'], /--node-lifetime.*from 1m/],
    [['cluster', 'create', 'ok', '--max-price', '$5'], /--max-price.*a number from 0 to 1000000000/],
    [['cluster', 'create', 'ok', '--spare-cpu', '1001'], /--spare-cpu.*a quantity from 0 to 1000,/],
    [['cluster', 'set', 'taken', '--spare-memory', '4GB'], /--spare-memory.*such as 512Mi/],
    [['cluster', 'set', 'taken', '--operator-kind', 'Certificate'], /--operator-kind.*plural\.group/],
    [
      ['cluster', 'set', 'taken', '--operator-kind', 'a.b.c', '--operator-kind', 'none'],
      /none must be given alone/,
    ],
    [['cluster', 'set', 'taken'], /at least one flag/],
    [['cluster', 'set', 'absent', '--hold', 'none'], /no cluster absent/],
    [['cluster', 'create', 'ok', '--sleep-after', '0'], /--sleep-after.*from 1s to 8760h.*or never/],
    [['cluster', 'create', 'ok', '--backup-every', '59s'], /--backup-every.*from 1m/],
    [['cluster', 'set', 'taken', '--version', 'none'], /--version.*such as 1\.33/],
    [['cluster', 'set', 'taken', '--version', `v${minor(-1)}`], /can't be downgraded/],
    [
      ['cluster', 'upgrade', 'taken'],
      new RegExp(`version must be one that this installation offers.*not ${minor(1)}`),
    ],
    [['kubeconfig', 'taken', '--name', 'a', '--ttl', '0'], /--ttl.*from 1s to 8760h/],
    [['kubeconfig', 'taken', '--role', 'view'], /with a role or a ttl needs a name/],
    [['kubeconfig', 'revoke', 'taken'], /must be one of.*revoke NAME GRANT/],
    [['kubeconfig', 'revoke', 'taken', '..'], /grant must be 1 to 63/],
    [['cluster', 'create', 'ok', '--idle-after', '0'], /--idle-after.*from 1s to 8760h.*or never/],
    [['cluster', 'set', 'taken', '--max-wakes-per-day', '1.5'], /--max-wakes-per-day.*from 0 to 100000/],
    [['cluster', 'sleep', 'absent'], /no cluster absent/],
    [['urls', 'absent'], /no cluster absent/],
    [['explain', 'absent'], /no cluster absent/],
    [['cluster', 'get', '../sessions'], /name must be/],
    [['cluster', 'delete', 'absent'], /no cluster absent/],
    [['kubeconfig', 'absent'], /no cluster absent/],
    [['nodes', 'taken', '-o', 'xml'], /table, json/],
    [['local', 'up', '--bidders', '99'], /--bidders.*from 0 to 8/],
    [['local', 'env', '--dir', join(stack.dir, 'absent')], /There is no stack in/],
  ])('refuses %j', async (args, message) => {
    const { code, stdout, stderr } = await stack.tryEbb(args);
    expect({ code, stdout, stderr }).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(message) });
    expect(stderr).not.toMatch(/^\s+at /m);
  });

  it.each([
    [{ EBB_TOKEN: 'stale' }, /a token from this gateway/],
    [{ EBB_TOKEN: '' }, /EBB_TOKEN must be/],
    [{ EBB_URL: 'gateway' }, /EBB_URL must be an https/],
    [{ EBB_CA_FILE: join(stack.dir, 'absent') }, /EBB_CA_FILE must be/],
  ])('refuses %j', async (env, message) => {
    expect(await stack.tryEbb(['cluster', 'list'], env)).toEqual({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(message),
    });
  });
});

describe('the HTTP API', () => {
  it.each([
    ['{}', 400, /name must be/],
    ['[]', 400, /must be a JSON object/],
    ['{"name":', 400, /JSON/],
    ['{"name":7}', 400, /name must be/],
    [
      '{"name":"ok","hold":null,"maxNodes":1.5}',
      400,
      /hold must be a duration.*maxNodes must be a whole number/,
    ],
    [
      '{"name":"ok","maxPricePerHour":1e999,"spare":{"cpu":null}}',
      400,
      /maxPricePerHour must be.*spare\.cpu must be/,
    ],
    ['{"name":"ok","maxnodes":3}', 400, /maxnodes is not a known field/],
    [`{"name":${'['.repeat(9_000)}${']'.repeat(9_000)}}`, 400, /nest at most/],
    [JSON.stringify({ name: 'x'.repeat(70_000) }), 413, /at most 65536 bytes/],
  ])('refuses the body of case %#', async (body, status, message) => {
    expect(await stack.http('POST', '/v1/clusters', { body })).toMatchObject({
      status,
      body: { error: { message: expect.stringMatching(message) } },
    });
  });

  it.each([
    ['POST', '/v1/clusters'],
    ['GET', '/v1/clusters'],
    ['GET', '/v1/clusters/taken'],
    ['PATCH', '/v1/clusters/taken'],
    ['DELETE', '/v1/clusters/taken'],
    ['GET', '/v1/clusters/taken/explain'],
    ['POST', '/v1/clusters/taken/kubeconfig'],
    ['GET', '/v1/clusters/taken/audit'],
    ['GET', '/v1/clusters/taken/grants'],
    ['DELETE', '/v1/clusters/taken/grants/owner'],
    ['POST', '/v1/clusters/taken/upgrade'],
    ['POST', '/v1/clusters/taken/rotate-ca'],
    ['GET', '/v1/clusters/taken/nodes'],
    ['GET', '/v1/clusters/taken/events'],
    ['GET', '/v1/clusters/taken/backups'],
    ['POST', '/v1/clusters/taken/backup'],
    ['POST', '/v1/clusters/taken/restore'],
    ['GET', '/v1/clusters/taken/secrets'],
    ...['get', 'set', 'delete', 'history', 'rollback'].map((verb) => [
      'POST',
      `/v1/clusters/taken/secrets/${verb}`,
    ]),
    ['GET', '/v1/bidders'],
  ])('refuses %s %s without a good token', async (method, path) => {
    const unsigned = `${Buffer.from('{"alg":"none"}').toString('base64url')}.${stack.env['EBB_TOKEN']!.split('.')[1]}.`;
    for (const token of ['', 'nonsense', unsigned]) {
      expect(await stack.http(method, path, { token })).toMatchObject({
        status: 401,
        body: { error: { message: expect.stringContaining('Authorization must be') } },
      });
    }
  });

  it.each([
    ['GET', '/v1/clusters/Bad%2FName', '', 400, /name must be/],
    ['GET', '/v1/clusters/Bad_Name/explain', '', 400, /name must be/],
    ['PATCH', '/v1/clusters/absent', '{}', 404, /no cluster absent/],
    ['PATCH', '/v1/clusters/taken', '', 400, /must be a JSON object/],
    ['PATCH', '/v1/clusters/taken', '{"storageLimit":"1Ti"}', 400, /storageLimit is not a known field/],
    [
      'PATCH',
      '/v1/clusters/taken',
      '{"running":null,"version":null}',
      400,
      /running must be.*version must be/,
    ],
    [
      'PATCH',
      '/v1/clusters/taken',
      '{"backups":{"every":"0s","keep":0}}',
      400,
      /every must be.*keep must be/,
    ],
    ['PATCH', '/v1/clusters/taken', `{"hold":"1s","version":"${minor(2)}"}`, 400, /one minor at a time/],
    ['POST', '/v1/clusters', '{"name":"ok","version":"1.31"}', 400, /version must be one that/],
    ['POST', '/v1/clusters/taken/upgrade', '{"version":1.35}', 400, /version must be a Kubernetes minor/],
    ['GET', '/v1/clusters/taken/audit?tail=10001', '', 400, /tail must be a whole number from 1 to 10000/],
    ['POST', '/v1/clusters/absent/rotate-ca', '', 404, /no cluster absent/],
    [
      'POST',
      '/v1/clusters/taken/kubeconfig',
      '{"name":"A","role":"root"}',
      400,
      /name must be.*role must be one of/,
    ],
    ['POST', '/v1/clusters/taken/kubeconfig', '{"name":"owner","ttl":"1h"}', 409, /revoke it first/],
    ['DELETE', '/v1/clusters/taken/grants/absent', '', 404, /has no grant absent/],
    ['PATCH', '/v1/clusters/taken', '{"maxPricePerHour":-1}', 400, /maxPricePerHour must be a number from 0/],
    ['PATCH', '/v1/clusters/taken', '{"spare":[]}', 400, /spare must be an object/],
    [
      'PATCH',
      '/v1/clusters/taken',
      '{"spare":{"memory":"1e99","gpu":"1"}}',
      400,
      /spare\.gpu is not.*spare\.memory must be/,
    ],
    [
      'PATCH',
      '/v1/clusters/taken',
      JSON.stringify({ operatorKinds: Array(21).fill('a.b.c') }),
      400,
      /operatorKinds must be a list of at most 20/,
    ],
    ['GET', '/v1/clusters/%zz', '', 400, /valid URL/],
    [
      'POST',
      '/v1/nodes/log',
      JSON.stringify({ claimUid: UID, lines: ['x'.repeat(401)] }),
      400,
      /lines must be a list of at most 20/,
    ],
    [
      'POST',
      '/v1/nodes/log',
      JSON.stringify({ claimUid: UID, lines: [] }),
      401,
      /must name a live NodeClaim/,
    ],
    [
      'POST',
      '/v1/nodes/unsupported-architecture',
      JSON.stringify({ claimUid: UID, architecture: 'arm 64' }),
      400,
      /architecture must be a CPU architecture/,
    ],
    [
      'POST',
      '/v1/nodes/unsupported-architecture',
      JSON.stringify({ claimUid: UID, architecture: 'arm64' }),
      401,
      /must name a live NodeClaim/,
    ],
    ['GET', '/v1/absent', '', 404, /no such route/],
    ['GET', '/v1/nodes/bundles/abc', '', 404, /sha256 must be/],
    [
      'POST',
      '/v1/nodes/join',
      JSON.stringify({ claimUid: UID, publicKey: 'key' }),
      400,
      /publicKey must be a P-256/,
    ],
    [
      'POST',
      '/v1/sessions',
      JSON.stringify({ account: 'alice', appPassword: 'x' }),
      400,
      /account must be a handle/,
    ],
    [
      'POST',
      '/v1/sessions',
      JSON.stringify({ account: stack.account, appPassword: 'wrong' }),
      401,
      /That app password is wrong/,
    ],
    [
      'POST',
      '/v1/sessions',
      JSON.stringify({ account: `did:plc:${'a'.repeat(24)}`, appPassword: 'x' }),
      403,
      /EBBTIDE_ACCOUNTS/,
    ],
  ])('refuses %s %s', async (method, path, body, status, message) => {
    expect(await stack.http(method, path, { body })).toMatchObject({
      status,
      body: { error: { message: expect.stringMatching(message) } },
    });
  });
});

describe('NATS', () => {
  it.each(Object.keys(COMMANDS))('answers each malformed message on %s with its cause', async (subject) => {
    const connection = await connect({ servers: nats.url, token: nats.token });
    const refusal = async (message: string) =>
      (await connection.request(subject, message, { timeout: 20_000 })).json<any>().err;
    try {
      for (const message of ['', 'not json', 'null', '{"id":"1","data":[]}', '{"id":{},"data":7}']) {
        expect(await refusal(message)).toEqual({
          code: 'invalid',
          message: 'The payload must be a JSON object.',
        });
      }
      expect(await refusal('{"id":"1","data":{"extra":1}}')).toEqual({
        code: 'invalid',
        message: expect.stringMatching(/^extra is not a known field.* must be/),
      });
    } finally {
      await connection.close();
    }
  });

  it.each([
    [{ shapes: ['small', 'enormous'] }, 'invalid', /shapes must name.*enormous is not one/],
    [{ shapes: [] }, 'invalid', /shapes must be a list/],
    [{ zones: ['any', 'any'] }, 'invalid', /zones must be as long as shapes/],
    [{ after: -1 }, 'invalid', /after must be a whole number/],
    [{ cluster: { namespace: 'a', name: 'b', id: 'c' } }, 'invalid', /cluster\.id must be/],
    [{ cluster: { namespace: 'a', name: 'b', id: '0'.repeat(20) } }, 'not-found', /cluster must exist/],
  ])('refuses to provision %j', async (change, code, message) => {
    const command = { cluster: ref, after: 0, shapes: ['small'], reason: 'A test.', ...change };
    await expect(bus.send('ebb.v1.node-market.provision', command)).rejects.toMatchObject({
      code,
      message: expect.stringMatching(message),
    });
  });

  it('rents nothing for a command planned from another view, and releases no unknown claim', async () => {
    expect(
      await bus.send('ebb.v1.node-market.provision', {
        cluster: ref,
        after: 5,
        shapes: ['small'],
        reason: 'A test.',
      }),
    ).toEqual({ outcome: 'stale', claims: [] });
    await expect(
      bus.send('ebb.v1.node-market.release', { claimUid: UID, reason: 'A test.' }),
    ).rejects.toMatchObject({ code: 'not-found' });
    expect((await bus.send('ebb.v1.cloud-controller.snapshot', { cluster: ref })).snapshot).toEqual({
      clusterId: ref.id,
      version: expect.any(Number),
      instances: [],
    });
  });

  it('takes no client without the token', async () => {
    await expect(Bus.connect({ url: nats.url })).rejects.toThrow(/Authorization/);
  });
});

describe('a bidder', () => {
  const bidder = stack.record.accounts['bidder-1']!.did;
  const endpoint = { url: `http://127.0.0.1:${stack.network.bidderPort(0)}`, dialect: 'go' } as const;

  async function submit(account: string, key: string, vm: object, signed?: 'signed') {
    const self = await participant(stack, account);
    const payload = market.strongRef(
      await self.create(market.Vms, key, { role: key, user_data: '#cloud-config\n', ...vm }),
    );
    const rfp = await self.create(market.Rfps, key, { payload }, signed);
    return self.call(bidder, endpoint, market.SubmitRfp, { rfpUri: rfp.uri, rfpCid: rfp.cid });
  }

  it('bids for a listed account, and for no other', async () => {
    expect((await submit('local', 'listed', {}, 'signed')).bidUri).toContain(bidder);
    await expect(submit('bidder-2', 'unlisted', {}, 'signed')).rejects.toMatchObject({ status: 403 });
  });

  it('refuses an unsigned RFP, and declines a guest that it could never run', async () => {
    await expect(submit('local', 'unsigned', {})).rejects.toThrow('no valid signature');
    expect((await submit('local', 'script', { user_data: '#!/bin/sh' }, 'signed')).declined).toEqual({
      kind: 'unservable',
      reason: expect.stringContaining('#cloud-config'),
    });
    expect((await submit('local', 'fraction', { mem: '1.5G' }, 'signed')).declined?.reason).toContain(
      'mem must be',
    );
  });
});

describe('settings', () => {
  const startService = (name: string, env: Record<string, string>) =>
    start(process.execPath, [join(ROOT, 'dist', name, 'main.js')], {
      env: { ...stack.environmentOf(name), ...env },
    }).done;

  it('stop a service with every fault at once', async () => {
    const shapes = join(stack.dir, 'bad-shapes.yaml');
    writeFileSync(shapes, 'shapes:\n  - {name: a, cpu: 2, memory: lots, pods: 10, pricePerHour: 1}\n');
    const { code, stderr } = await startService('scaler', {
      EBBTIDE_SCALE_HOLD: 'soon',
      EBBTIDE_SCALE_MAX_NODES: '0',
      EBBTIDE_SCALE_PODS_PER_NODE: '0',
      EBBTIDE_SCALE_HODL: '1m',
      EBBTIDE_SHAPES: shapes,
    });
    expect(code).toBe(1);
    expect(stderr).toContain('EBBTIDE_SCALE_HOLD="soon" must be a duration');
    expect(stderr).toContain('EBBTIDE_SCALE_MAX_NODES="0" must be a whole number from 1');
    expect(stderr).toContain('EBBTIDE_SCALE_PODS_PER_NODE="0" must be a whole number from 1');
    expect(stderr).toContain('Did you mean EBBTIDE_SCALE_HOLD?');
    expect(stderr).toContain('shapes[0].memory: must be a quantity');
  });

  it.each([
    [
      'control-plane',
      { EBBTIDE_KUBE_APISERVER: '/absent/kube-apiserver' },
      /EBBTIDE_KUBE_APISERVER=.*a program that can be run/,
    ],
    ['control-plane', { EBBTIDE_STATE_DIR: 'state' }, /EBBTIDE_STATE_DIR="state" must be an absolute path/],
    ['node-market', { EBBTIDE_MARKET_BIDDER_DIDS: 'bob' }, /EBBTIDE_MARKET_BIDDER_DIDS="bob".*did:plc/],
    ['cloud-controller', { EBBTIDE_NATS_URL: '' }, /EBBTIDE_NATS_URL is required/],
    ['cloud-controller', {}, /Can't listen on 127.0.0.1:\d+: another program uses it/],
  ])('stop %s, given %j', async (name, env, message) => {
    expect(await startService(name, env)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
  });

  it('stop the local stack before it makes anything', async () => {
    const args = ['local', 'up', '--no-egress', '--dir', join(stack.dir, 'never')];
    expect((await stack.tryEbb(args, { EBBTIDE_SCALE_HOLD: '-1s' })).stderr).toContain(
      'EBBTIDE_SCALE_HOLD="-1s" must be',
    );
    expect((await stack.tryEbb(args, { EBBTIDE_NAMESPACE: 'other' })).stderr).toContain(
      'the local stack sets it itself',
    );
    expect((await stack.tryEbb(['local', 'down', '--dir', join(stack.dir, 'never')])).stderr).toContain(
      'There is no stack',
    );
  });
});

describe('after all of that', () => {
  it('nothing stored has changed, and no guest runs', async () => {
    expect(await stored()).toBe(before);
    expect(await stack.ebbJson('local', 'guests')).toEqual([]);
  });
});
