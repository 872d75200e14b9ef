import { WAITS_FOR_RULES } from '@ebbtide/network-policy';
import { shellQuote } from '@ebbtide/processes';
import { inNetworkOf, Router, UDP } from '@ebbtide/testbed';
import { afterAll, expect } from '@jest/globals';
import { inGuest, tierOf } from './guests';
import { API_SERVER, LOAD_BALANCERS, networkPolicy, podsOf } from './policies';
import { ask, untilAddress } from './two-tiers';
import { pod } from '../support/cluster';
import { lane, topic } from '../support/lanes';
import { service } from '../support/node-pods';
import { eventually } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const it = lane(stack, 'policies', '--hold', '10m');
const routers: Router[] = [];
afterAll(() => Promise.all(routers.map((router) => router.remove())));

const [NODE_1, NODE_2] = ['policies-node1', 'policies-node2'];
const on = (node: string) => ({ nodeSelector: { 'kubernetes.io/hostname': node } });
const server = {
  script: 'printf rows > /tmp/index.html; httpd -p 8080 -h /tmp',
  container: {
    ports: [{ name: 'sql', containerPort: 8080 }],
    readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1, failureThreshold: 30 },
  },
};
const get = (host: string) => `timeout 2 wget -qO- http://${host}:8080 2>/dev/null || printf denied`;
const fromWeb = networkPolicy(
  'db',
  { app: 'db' },
  { ingress: [{ from: [podsOf('web')], ports: [{ port: 'sql' }] }] },
);
const DNS = {
  to: [
    {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'kube-system' } },
      podSelector: { matchLabels: { 'k8s-app': 'kube-dns' } },
    },
  ],
  ports: ['UDP', 'TCP'].map((protocol) => ({ protocol, port: 53 })),
};

// The database and `near` are on one node, and `web` and `far` on the other.
let [db, near, web, far] = [] as Awaited<ReturnType<typeof tierOf>>[] as any[];

const untilGets = (from: any, host: string, expected: string) =>
  eventually(async () => expect(await from.exec(get(host))).toBe(expected));

async function expectOnlyWebReadsDatabase(clusterIp: string) {
  await Promise.all(
    [db.address, clusterIp].map(async (host) => {
      await untilGets(web, host, 'rows');
      expect(await far.exec(get(host))).toBe('denied');
    }),
  );
}

topic('NetworkPolicies', () => {
  let clusterIp: string;

  it('hold on one node and across nodes, by address and through a Service, and let probes in', async (cluster) => {
    await cluster.apply(fromWeb, pod('db', { ...server, cpu: '1200m' }));
    await cluster.untilReady('db');
    await cluster.apply(
      pod('web', { ...server, cpu: '1200m' }),
      service('db', 'db', [{ port: 8080 }], { type: 'LoadBalancer' }),
    );
    await cluster.untilReady('web');
    await cluster.apply(pod('near', { spec: on(NODE_1) }), pod('far', { spec: on(NODE_2) }));
    await cluster.untilReady('near', 'far');
    [db, near, web, far] = await Promise.all(['db', 'near', 'web', 'far'].map((app) => tierOf(cluster, app)));
    expect([db, near, web, far].map(({ claim }) => claim.metadata.name)).toEqual([
      NODE_1,
      NODE_1,
      NODE_2,
      NODE_2,
    ]);
    clusterIp = (await cluster.get('service', 'db')).spec.clusterIP;
    await expectOnlyWebReadsDatabase(clusterIp);
    expect(await Promise.all([db.address, 'db', web.address].map((host) => near.exec(get(host))))).toEqual([
      'denied',
      'denied',
      'rows',
    ]);
  });

  it("follow a pod's labels", async (cluster) => {
    await cluster.kubectl('label', '--overwrite', 'pod/near', 'app=web');
    await untilGets(near, 'db', 'rows');
    await cluster.kubectl('label', '--overwrite', 'pod/near', 'app=near');
    await untilGets(near, 'db', 'denied');
  });

  it('admit load balancers and the API server only by their addresses', async (cluster) => {
    const address = await untilAddress(cluster, 'db');
    const proxied = () =>
      cluster.kubectl(
        'get',
        '--request-timeout=3s',
        '--raw',
        '/api/v1/namespaces/default/pods/db:8080/proxy/',
      );
    const admit = (peer: object) =>
      cluster.apply(networkPolicy('gateway', { app: 'db' }, { ingress: [{ from: [peer] }] }));
    await admit(LOAD_BALANCERS);
    await eventually(async () => expect(await ask(address)).toBe('rows'));
    await expect(proxied()).rejects.toThrow();
    await admit(API_SERVER);
    await eventually(async () => expect(await proxied()).toBe('rows'));
    expect(await ask(address).catch(() => 'denied')).toBe('denied');
    await cluster.kubectl('delete', 'networkpolicy', 'gateway');
  });

  it("are in force for a pod's first packet, and admit DNS by its usual labels", async (cluster) => {
    const container = { readinessProbe: { exec: { command: ['cat', '/tmp/done'] }, periodSeconds: 1 } };
    await cluster.apply(
      networkPolicy('sealed', { app: 'sealed' }, { egress: [] }),
      pod('sealed', {
        script: `(${get(web.address)}) > /tmp/first; touch /tmp/done`,
        container,
        spec: on(NODE_2),
      }),
    );
    await cluster.untilReady('sealed');
    const sealed = await tierOf(cluster, 'sealed');
    const lookUp = 'timeout 2 nslookup -type=a db.default.svc.cluster.local || echo denied';
    expect(await sealed.exec('cat /tmp/first')).toBe('denied');
    expect(await sealed.exec(lookUp)).toContain('denied');
    await cluster.apply(networkPolicy('sealed', { app: 'sealed' }, { egress: [DNS] }));
    await eventually(async () => expect(await sealed.exec(lookUp)).toContain(clusterIp));
    expect(await sealed.exec(get(web.address))).toBe('denied');
  });

  it('start no pod whose rules have not come', async (cluster) => {
    await stack.whileStopped(['cloud-controller'], async () => {
      await cluster.apply(pod('early', { spec: on(NODE_2) }));
      await eventually(async () =>
        expect(await cluster.kubectl('events', '--for=pod/early')).toContain(WAITS_FOR_RULES),
      );
      expect((await cluster.get('pod', 'early')).status.phase).toBe('Pending');
    });
    await cluster.untilReady('early');
  });

  it("keep pods from their bidder's token issuer, and from their guest's IPv6 link-local address", async () => {
    const issuer = new URL(await inGuest(far.guest, 'cat /root/secrets/*/market/url'));
    const request = `printf 'GET / HTTP/1.0\\r\\n\\r\\n' | timeout 2 busybox nc ${issuer.hostname} ${issuer.port} || printf denied`;
    expect(await inGuest(far.guest, request)).toContain('HTTP/1.1');
    expect(await far.exec(request)).toBe('denied');
    expect(await inNetworkOf(far.guest.pid, 'ip -6 -oneline address')).not.toMatch(/: veth/);
  });

  it('let a bidder reach only what its own pods may, and give its forged pods no traffic', async (cluster) => {
    const { guest, claim } = web;
    const forged = claim.spec.podCidr.replace('0/24', '200');
    const fetchFrom = (source: string) =>
      inNetworkOf(
        guest.pid,
        `curl -sm 2 --noproxy '*' --interface ${source} http://${db.address}:8080 || printf denied`,
      );
    const asNode = (method: string, path: string, body: object) =>
      inGuest(
        guest,
        `cd /var/lib/ebbtide; curl -sS --fail-with-body --noproxy '*' --cacert ca.crt --cert client.crt --key node.key -X ${method} \\
-H 'content-type: application/${method === 'PATCH' ? 'merge-patch+' : ''}json' -d ${shellQuote(JSON.stringify(body))} \\
https://10.126.0.1:6443/api/v1/namespaces/default/pods${path}`,
      );
    const report = (name: string, ip: string) =>
      asNode('PATCH', `/${name}/status`, {
        status: {
          phase: 'Running',
          podIP: ip,
          podIPs: [{ ip }],
          conditions: [{ type: 'Ready', status: 'True' }],
        },
      });
    const signalKubelet = (signal: string) =>
      inGuest(guest, `read pid _ < /run/ebbtide/kubelet.pid; kill -${signal} $pid`);
    const backends = async () =>
      (await cluster.hosted('loadbalancers'))
        .find(({ spec }) => spec.service.name === 'web')
        ?.spec.ports[0].backends.map(({ address }: any) => address);
    const owner = { apiVersion: 'v1', kind: 'Node', name: NODE_2, controller: true };
    const ownerReferences = [{ ...owner, uid: (await cluster.get('node', NODE_2)).metadata.uid }];

    await cluster.apply(service('web', 'web', [{ port: 8080 }], { type: 'LoadBalancer' }));
    await eventually(async () => expect(await backends()).toEqual([web.address]));
    await inNetworkOf(guest.pid, `ip address add ${forged}/32 dev lo`);
    // An honest kubelet would undo the forgeries.
    await signalKubelet('STOP');
    try {
      const mirror = {
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: {
          name: 'mirror',
          labels: { app: 'web' },
          annotations: { 'kubernetes.io/config.mirror': 'x' },
          ownerReferences,
        },
        spec: {
          nodeName: NODE_2,
          automountServiceAccountToken: false,
          containers: [{ name: 'app', image: 'none' }],
        },
      };
      await expect(asNode('POST', '', mirror)).rejects.toThrow('may not create mirror pods');
      // As if the tenant had removed that admission policy.
      await cluster.apply(mirror);
      await report('mirror', forged);
      await report('web', near.address);
      await eventually(async () => {
        const slices = await cluster.kubectl(
          'get',
          'endpointslices',
          '-l',
          'kubernetes.io/service-name=web',
          '-o',
          'json',
        );
        for (const address of [forged, near.address]) expect(slices).toContain(`"${address}"`);
        expect(await backends()).toEqual([]);
      });
      expect(
        await Promise.all([fetchFrom(forged), fetchFrom(claim.spec.address), near.exec(get(db.address))]),
      ).toEqual(['denied', 'denied', 'denied']);
      await report('web', web.address);
    } finally {
      await signalKubelet('CONT');
      await inNetworkOf(guest.pid, `ip address del ${forged}/32 dev lo`);
    }
    await eventually(async () => expect(await backends()).toEqual([web.address]));
  });

  it('outlast a restart of the agent and of cloud-controller', async (cluster) => {
    await inGuest(
      db.guest,
      'read pid _ < /run/ebbtide/ebb-relay.pid; read _ _ _ agent _ < /proc/$pid/stat; kill -KILL $agent',
    );
    await stack.restart('cloud-controller');
    await cluster.apply(pod('again', { spec: on(NODE_1) }));
    await cluster.untilReady('again');
    const added = await tierOf(cluster, 'again');
    expect([db.address, near.address]).not.toContain(added.address);
    await untilGets(added, web.address, 'rows');
    expect(await added.exec(get(db.address))).toBe('denied');
    await expectOnlyWebReadsDatabase(clusterIp);
  });

  it('come back after something on the guest has removed them', async () => {
    await inNetworkOf(db.guest.pid, 'nft delete table ip ebbtide_policy');
    await eventually(async () => expect(await far.exec(get(db.address))).toBe('denied'), 120_000);
  });

  const untilPath = (link: string) =>
    eventually(async () => {
      expect(await inNetworkOf(web.guest.pid, `ip route get ${db.address}`)).toContain(link);
      expect(await inNetworkOf(db.guest.pid, `ip route get ${web.address}`)).toContain(link);
    });

  it('hold on the relayed path', async () => {
    routers.push(await Router.insert(stack.folder, db.guest, 1));
    await routers[0]!.set({ drop: [UDP] });
    await untilPath('ebb-relay');
    await expectOnlyWebReadsDatabase(clusterIp);
  });

  it("hold while the node's tunnel is down, and a change arrives when it is back", async (cluster) => {
    await routers[0]!.set({});
    await untilPath('ebb-direct');
    const outages = async () =>
      (await inGuest(db.guest, 'grep -c "Z The tunnel is down" /var/log/ebbtide/agent.log || true')).trim();
    const before = await outages();
    await routers[0]!.set({ drop: ['meta l4proto tcp'] });
    await eventually(async () => expect(await outages()).not.toBe(before));
    await expectOnlyWebReadsDatabase(clusterIp);
    await cluster.kubectl('delete', 'networkpolicy', 'db');
    await routers[0]!.set({});
    await untilGets(far, db.address, 'rows');
  });
});
