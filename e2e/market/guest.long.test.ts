import { existsSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { generateKeyPair, publicKeyOf } from '@ebbtide/pki';
import { GatewayClient, type JoinReply, type NodeClaim } from '@ebbtide/sdk';
import { TunnelClient } from '@ebbtide/tunnel';
import { pod, TestCluster } from '../support/cluster';
import { eventually } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const SECRETS = '/root/secrets/publicdomainrelay.com/market';
let cluster: TestCluster;
let claims: NodeClaim[];
let joined: JoinReply;
let privateKey: string;

const onGuest = (index: number, script: string) => cluster.onGuestOf(`root-${index}`, script);

const askIssuer = async (index: number, body: object) =>
  JSON.parse(
    await onGuest(
      index,
      `curl -s -H "authorization: Bearer $(cat ${SECRETS}/token)" --json '${JSON.stringify(body)}' $(cat ${SECRETS}/url)/v1/oidc/issue`,
    ),
  );

const workloadToken = async (index: number): Promise<string> =>
  (await askIssuer(index, { aud: `api://ATProto?actx=${stack.account}` })).token;

const join = (token: string, claim: NodeClaim, publicKey: string) =>
  new GatewayClient({ url: stack.env['EBB_URL']!, ca: stack.record.ca.cert, token }).join({
    claimUid: claim.metadata.uid,
    publicKey,
  });

beforeAll(async () => {
  cluster = await TestCluster.create(stack, 'guests', '--hold', '0');
  // One after the other, so that each gets a small node of its own.
  for (const name of ['root-0', 'root-1']) {
    await cluster.apply(
      pod(name, {
        cpu: '1500m',
        spec: { hostPID: true },
        container: { securityContext: { privileged: true } },
      }),
    );
    await cluster.untilReady(name);
  }
  claims = await cluster.claims();
  privateKey = await onGuest(0, 'cat /var/lib/ebbtide/node.key');
});
afterAll(() => cluster.delete());

describe('a sandbox guest', () => {
  it('keeps its writes from the host', async () => {
    const files = ['/usr/bin', '/etc', '/var/lib', '/tmp', '/root'].map(
      (folder) => `${folder}/written-by-${cluster.id}`,
    );
    expect(await onGuest(0, `for file in ${files.join(' ')}; do echo x > $file && cat $file; done`)).toBe(
      'x\n'.repeat(files.length),
    );
    expect(files.filter((file) => existsSync(file))).toEqual([]);
    expect(await onGuest(1, `ls ${files.join(' ')} 2>/dev/null || true`)).toBe('');
  });

  it("sees none of the stack's files, and can't write its cache or the kernel's settings", async () => {
    expect(await onGuest(0, `ls ${stack.dir} 2>&1 || true`)).toContain('No such file');
    expect(
      await onGuest(
        0,
        'for path in /var/cache/provider /proc/sys/vm/swappiness /sys/kernel; do [ -w $path ] || echo no; done',
      ),
    ).toBe('no\nno\nno\n');
    // The kubelet has written these, and the guest has a file of its own for each.
    expect(
      await onGuest(0, 'stat -f -c %T /proc/sys/kernel/panic /proc/sys/vm/overcommit_memory'),
    ).not.toContain('proc');
  });

  it('has no egress, and takes connections only from inside its cluster', async () => {
    expect(await onGuest(0, 'ip route show default')).toBe('');
    const listeners = (await onGuest(0, 'ss -Hltn'))
      .trim()
      .split('\n')
      .map((line) => line.split(/\s+/)[3]);
    expect(listeners).toContain('10.127.0.1:10250');
    expect(
      listeners.filter((address) => !/^(127\.0\.0\.1|10\.126\.0\.1|10\.127\.[\d.]+)(%lo)?:/.test(address!)),
    ).toEqual([]);
  });

  it('gets a token only for its own subject, and for the audience that was granted', async () => {
    expect(await askIssuer(0, { aud: 'api://elsewhere' })).toMatchObject({
      error: 'Forbidden',
      message: expect.stringContaining('not granted'),
    });
    expect(await askIssuer(0, { aud: `api://ATProto?actx=${stack.account}`, sub: 'another' })).toMatchObject({
      error: 'Forbidden',
    });
  });
});

describe('joining', () => {
  it('succeeds again with the same key', async () => {
    joined = await join(await workloadToken(0), claims[0]!, publicKeyOf(privateKey));
    expect(joined.node.name).toBe('guests-node1');
  });

  it("refuses a second key, another contract's token and a forged one, and changes nothing", async () => {
    const [own, others] = [await workloadToken(0), await workloadToken(1)];
    const forged = `${own.slice(0, own.lastIndexOf('.'))}.${others.split('.')[2]}`;
    await expect(join(own, claims[0]!, generateKeyPair().publicKey)).rejects.toMatchObject({
      code: 'forbidden',
      message: expect.stringContaining('publicKey'),
    });
    for (const token of [others, forged, 'nonsense']) {
      await expect(join(token, claims[0]!, publicKeyOf(privateKey))).rejects.toMatchObject({
        code: 'unauthorized',
        message: expect.stringContaining('workload token'),
      });
    }
    expect((await cluster.claims()).map(({ status }) => status.key)).toEqual(
      claims.map(({ status }) => status.key),
    );
  });

  it('makes the guest that one node, and no more', async () => {
    await cluster.kubectl('create', 'secret', 'generic', 'unmounted');
    const credentials = '--cacert ca.crt --cert client.crt --key node.key';
    const status = (path: string, more = '') =>
      onGuest(
        0,
        `cd /var/lib/ebbtide; curl -s -o /dev/null -w '%{http_code}' ${credentials} ${more} https://10.126.0.1:6443/api/v1/${path}`,
      );
    const label = `-X PATCH -H content-type:application/merge-patch+json -d '{"metadata":{"labels":{"a":"b"}}}'`;
    expect([
      await status('nodes/guests-node1', label),
      await status('nodes/guests-node2', label),
      await status('namespaces/default/secrets/unmounted'),
    ]).toEqual(['200', '403', '403']);
  });

  it('is over once the node is released: no token that it saw gets in, nor its tunnel certificate', async () => {
    const token = await workloadToken(0);
    // A finished pod stays on record after its node has gone.
    await cluster.apply(
      pod('job', {
        script: 'cat /var/run/secrets/kubernetes.io/serviceaccount/token; exit',
        cpu: '0',
        spec: { nodeName: 'guests-node1', restartPolicy: 'Never' },
      }),
    );
    await cluster.kubectl('wait', 'pod/job', '--for=jsonpath={.status.phase}=Succeeded', '--timeout=60s');
    const podToken = await cluster.kubectl('logs', 'job');
    expect((await stack.http('GET', '/api', { token: podToken })).status).toBe(200);
    await cluster.kubectl('delete', 'pod/root-0');
    await eventually(async () => expect((await cluster.claims())[0]!.status.phase).toBe('Released'));
    await expect(join(token, claims[0]!, publicKeyOf(privateKey))).rejects.toMatchObject({
      code: 'unauthorized',
    });

    expect((await stack.http('GET', '/api', { token: podToken })).status).toBe(401);

    const reports: string[] = [];
    const tunnel = new TunnelClient(
      { ...joined.tunnel, cert: joined.tunnel.certificate, key: privateKey },
      (report) => reports.push(report),
    );
    await eventually(() => expect(reports.length).toBeGreaterThan(1));
    tunnel.close();
    expect(reports.filter((report) => !report.startsWith('The tunnel is down'))).toEqual([]);
  });

  it('puts no token, password or key in a log', async () => {
    const secrets = [
      stack.env['EBB_TOKEN']!,
      ...Object.values(stack.record.secrets),
      ...Object.values(stack.record.accounts).map(({ appPassword }) => appPassword),
    ];
    for (const { name } of await stack.ebbJson('local', 'ps')) {
      const log = readFileSync(stack.folder.log(name), 'utf8');
      expect([
        name,
        secrets.filter((secret) => log.includes(secret)),
        /PRIVATE KEY|eyJ[\w-]+\.eyJ/.test(log),
      ]).toEqual([name, [], false]);
    }
  });
});
