import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { afterAll, beforeAll, expect, it } from '@jest/globals';
import { AcmeServer, DnsServer } from '@ebbtide/pebble';
import { createAuthority, issue } from '@ebbtide/pki';
import { ANNOTATIONS } from '@ebbtide/sdk';
import { deployment, TestCluster } from '../support/cluster';
import {
  ingress,
  ingressPortsOf,
  path,
  untilEvent,
  untilUrl,
  visit,
  type IngressPorts,
} from '../support/ingress';
import { Person } from '../support/people';
import { eventually, sh } from '../support/shell';
import { EBB, Stack } from '../support/stack';

const [HOST, ACME_HOST] = ['shop.example.test', 'blog.example.test'];
const RECORD = `_ebbtide.${HOST}`;
const IS_DEFAULT = 'ingressclass.kubernetes.io/is-default-class';
/** The first cluster serves a page. The others refuse this client, and so can be told apart without a node. */
const [FIRST, OTHER, NOBODY] = [200, 403, 404];
const REFUSING = { [ANNOTATIONS.sourceRanges]: '192.0.2.0/24' };

const scratch = mkdtempSync(join(tmpdir(), 'ebbtide-domains-'));
const dir = join(scratch, 'stack');
const backupFlags = ['--key-file', join(scratch, 'key')];
const backup = join(scratch, 'shop.backup');
let dns: DnsServer;
let acme: AcmeServer;
let stack: Stack;
let ports: IngressPorts;
let shop: TestCluster;
let copy: TestCluster;
let token: string;
let ownCa: string;

const tls = [{ hosts: [HOST], secretName: 'shop' }];
const shopIngress = (annotations = {}) =>
  ingress('shop', [path('/', 'web')], { host: HOST, annotations, spec: { tls } });
const statusOfHost = async () => (await visit(ports, `http://${HOST}/`)).status;
const untilHostIs = (status: number) => eventually(async () => expect(await statusOfHost()).toBe(status));
const tokenIn = (message: string) => /ebbtide-account=\w+/.exec(message)![0];

/** Checks the host's status until its record has been looked up several more times. */
async function expectHostStays(status: number) {
  for (const goal = (await dns.queriesFor(RECORD)) + 5; ;) {
    const seen = await dns.queriesFor(RECORD);
    expect(await statusOfHost()).toBe(status);
    if (seen >= goal) return;
    await eventually(async () => expect(await dns.queriesFor(RECORD)).toBeGreaterThan(seen));
  }
}

/** A handshake is no request, and so wakes nothing. */
async function serialOf(servername: string, ca: string) {
  const socket = connect({ host: ports.host, port: ports.https, servername, ca });
  try {
    await once(socket, 'secureConnect');
    return socket.getPeerCertificate().serialNumber;
  } finally {
    socket.destroy();
  }
}

async function applyOwnCertificate() {
  const authority = await createAuthority('shop');
  const { cert, key } = await issue(authority, { commonName: HOST, hosts: [HOST], usage: 'server' });
  const data = { 'tls.crt': btoa(cert), 'tls.key': btoa(key) };
  await shop.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    type: 'kubernetes.io/tls',
    metadata: { name: 'shop' },
    data,
  });
  ownCa = authority.cert;
}

beforeAll(async () => {
  [dns, acme] = [await DnsServer.start(), await AcmeServer.prepare()];
  const env = {
    EBBTIDE_ADMISSION: 'vouched',
    EBBTIDE_DNS_SERVERS: dns.address,
    EBBTIDE_DOMAIN_CHECK_INTERVAL: '1s',
    EBBTIDE_ACME_DIRECTORY: acme.directory,
    EBBTIDE_ACME_CA: acme.caFile,
    EBBTIDE_ACME_EMAIL: 'operator@example.test',
  };
  await sh(EBB, ['local', 'up', '--detach', '--no-egress', '--bidders', '1', '--dir', dir], { env });
  stack = await Stack.open(dir);
  ports = ingressPortsOf(stack);
  shop = await TestCluster.create(stack, 'shop');
  await applyOwnCertificate();
  await shop.apply(
    deployment('web', 1, { script: 'echo shop >/tmp/index.html; httpd -p 8080 -h /tmp' }),
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: { name: 'web' },
      spec: { selector: { app: 'web' }, ports: [{ port: 80, targetPort: 8080 }] },
    },
    shopIngress(),
  );
});
afterAll(async () => {
  await sh(EBB, ['local', 'down', '--dir', dir]).finally(() => Promise.all([dns.stop(), acme.stop()]));
  rmSync(scratch, { recursive: true });
});

it('names the record to make in an Event, and routes the host once the record is there', async () => {
  const message = await untilEvent(shop, 'shop', 'HostNotVerified');
  token = tokenIn(message);
  expect(message).toContain(`${RECORD}. TXT "${token}"`);
  expect(message).toContain(new URL(await untilUrl(shop, 'shop')).hostname);
  await dns.addTxt(RECORD, `${token}0`);
  await expectHostStays(NOBODY);
  await dns.addTxt(RECORD, token);
  await untilHostIs(FIRST);
  await untilEvent(shop, 'shop', 'HostRouted');
});

it("serves the certificate of the Ingress's TLS Secret, and its replacement", async () => {
  expect(await visit(ports, `https://${HOST}/`, { ca: ownCa })).toMatchObject({
    status: 200,
    body: 'shop\n',
  });
  await applyOwnCertificate();
  await eventually(() => serialOf(HOST, ownCa));
});

it('keeps the host while its DNS fails, and drops it once the record is gone', async () => {
  await dns.setFailing(RECORD, true);
  await dns.clearTxt(RECORD);
  await expectHostStays(FIRST);
  await dns.setFailing(RECORD, false);
  await untilHostIs(NOBODY);
  await dns.addTxt(RECORD, token);
  await untilHostIs(FIRST);
});

it("leaves the tenant's own default IngressClass the default, and its Ingresses alone", async () => {
  const defaults = async () =>
    (await shop.get('ingressclasses')).items.flatMap(({ metadata }: any) =>
      metadata.annotations[IS_DEFAULT] === 'true' ? metadata.name : [],
    );
  expect(await defaults()).toEqual(['ebbtide']);
  await shop.apply({
    apiVersion: 'networking.k8s.io/v1',
    kind: 'IngressClass',
    metadata: { name: 'own', annotations: { [IS_DEFAULT]: 'true' } },
    spec: { controller: 'example.test/own' },
  });
  // This is the state of a cluster from before the class `ebbtide`. A new grant starts a bootstrap.
  await shop.kubectl('delete', 'ingressclass', 'ebbtide');
  await stack.ebb('kubeconfig', 'shop', '--name', 'another');
  await eventually(() => shop.get('ingressclass', 'ebbtide'));
  expect(await defaults()).toEqual(['own']);
  await shop.apply(ingress('theirs', [path('/', 'web')]));
  const spec = { ingressClassName: 'ebbtide' };
  await shop.apply(ingress('blog', [path('/', 'web')], { host: ACME_HOST, spec }));
  await untilUrl(shop, 'blog');
  expect(await shop.get('ingress', 'theirs')).toMatchObject({ spec: { ingressClassName: 'own' } });
  expect((await shop.hosted('routes')).map(({ spec }) => spec.ingress.name).sort()).toEqual(['blog', 'shop']);
});

it('reports an ACME server that is down, and gets a certificate once it is up', async () => {
  await dns.addTxt(`_ebbtide.${ACME_HOST}`, token);
  expect(await untilEvent(shop, 'blog', 'CertificateFailed')).toContain('ECONNREFUSED');
  await acme.start({ dns, httpPort: ports.http, lifeSeconds: 36 });
  const ca = await acme.root();
  await eventually(async () =>
    expect((await visit(ports, `https://${ACME_HOST}/`, { ca })).body).toBe('shop\n'),
  );
});

it('renews that certificate while the cluster sleeps, and does not wake it', async () => {
  await shop.kubectl('scale', 'deployment/web', '--replicas=0');
  await stack.ebb('cluster', 'sleep', 'shop');
  await shop.untilAsleep();
  const [{ wakes }, ca] = [await shop.status(), await acme.root()];
  const before = await eventually(() => serialOf(ACME_HOST, ca));
  await eventually(async () => expect(await serialOf(ACME_HOST, ca)).not.toBe(before));
  await serialOf(HOST, ownCa);
  const status = await shop.status();
  expect([status.reason, status.wakes, await shop.programs()]).toEqual(['asleep', wakes, []]);
});

it('does not give the host to a restored copy', async () => {
  await stack.ebb('cluster', 'backup', 'shop', '-o', backup, ...backupFlags);
  await stack.ebb('cluster', 'restore', 'copy', '-f', backup, '--wait', ...backupFlags);
  copy = await TestCluster.open(stack, 'copy');
  expect(await untilEvent(copy, 'shop', 'HostTaken')).toContain(
    'the cluster that was backed up had the host first',
  );
  await copy.apply(shopIngress(REFUSING));
  await eventually(async () => expect((await visit(ports, await untilUrl(copy, 'shop'))).status).toBe(OTHER));
  await shop.kubectl('scale', 'deployment/web', '--replicas=1');
  await untilHostIs(FIRST);
  expect(await untilUrl(copy, 'shop')).not.toBe(await untilUrl(shop, 'shop'));

  const { metadata, spec } = await shop.get('ingress', 'shop');
  await shop.kubectl('delete', 'ingress/shop');
  await untilHostIs(NOBODY);
  await expectHostStays(NOBODY);
  await shop.apply(ingress('shop', [], { annotations: metadata.annotations, spec }));
  await untilHostIs(FIRST);

  await dns.clearTxt(RECORD);
  await untilHostIs(NOBODY);
  await dns.addTxt(RECORD, token);
  await eventually(async () => expect(await statusOfHost()).not.toBe(NOBODY));
  await stack.restart('cloud-controller');
  await expectHostStays(FIRST);
});

it('passes the host on only within the account, also when its clusters are deleted and the record is left', async () => {
  const stranger = await Person.signedIn(stack, 'stranger');
  await stranger.ebb('cluster', 'create', 'other', '--wait');
  const kubectl = await stranger.kubectlFor('other');
  await kubectl.apply(
    ingress('shop', [], {
      annotations: REFUSING,
      spec: { rules: [{ host: HOST }], defaultBackend: path('/', 'web').backend },
    }),
  );
  const theirs = await eventually(async () => tokenIn(await kubectl('events', '--for=ingress/shop')));
  expect(theirs).not.toBe(token);
  await expectHostStays(FIRST);

  await shop.delete();
  await untilHostIs(OTHER);
  await copy.delete();
  await untilHostIs(NOBODY);
  await expectHostStays(NOBODY);
  await eventually(async () => {
    const { items } = await stack.hostingJson(
      'secrets',
      '-A',
      '-l',
      'ebbtide.dev/purpose=domain-certificate',
    );
    expect(items.map(({ metadata }: any) => metadata.name)).toEqual([]);
  });

  await dns.addTxt(RECORD, theirs);
  await untilHostIs(OTHER);
});
