import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import * as market from '@ebbtide/market';
import { loadReplaceAndDelete } from '../images/own-images';
import { pod, TestCluster } from '../support/cluster';
import { readerOf } from '../support/market';
import { eventually, patient, ROOT, sh } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const reader = readerOf(stack);
let cluster: TestCluster;
let contract: any;

beforeAll(async () => {
  cluster = await TestCluster.create(stack, 'main', '--hold', '0');
});
afterAll(() => cluster.delete());

describe('a cluster and its first pod', () => {
  it('is Ready with no node', async () => {
    expect(await stack.ebbJson('cluster', 'get', 'main')).toMatchObject({
      kind: 'Cluster',
      status: { phase: 'Ready' },
    });
    expect(await stack.ebb('cluster', 'list')).toMatch(/^main +Ready /m);
    expect((await cluster.get('nodes')).items).toEqual([]);
    expect(await stack.ebbJson('nodes', 'main')).toEqual([]);
  });

  it('rents one node for a pod, and `get -w` sees the pod go from Pending to Running', async () => {
    await cluster.apply(
      pod('web', { script: 'echo first line; echo served > /tmp/index.html; httpd -p 8080 -h /tmp' }),
    );
    const watch = cluster.startKubectl(['get', 'pods', '-w']);
    await eventually(() => expect(watch.output.stdout).toMatch(/web .*Pending[^]*web +1\/1 +Running/));
    await watch.stop();
    expect(await stack.ebb('nodes', 'main')).toMatch(/^main-node1 +small +Running +did:plc:/m);
    expect(await cluster.guests()).toMatchObject([{ cpus: 2, memoryMiB: 4096, requester: stack.account }]);
  });

  it('gives the Node its identity from the snapshot', async () => {
    const [claim] = await cluster.claims();
    const node = await cluster.get('node', 'main-node1');
    expect(node.spec).toMatchObject({
      providerID: `ebbtide://${cluster.id}/${claim!.metadata.uid}`,
      podCIDR: '10.128.1.0/24',
    });
    expect(node.spec.taints).toBeUndefined();
    expect(node.metadata.labels).toMatchObject({
      'node.kubernetes.io/instance-type': 'small',
      'topology.kubernetes.io/zone': expect.stringMatching(/^bidder-/),
    });
    expect(node.status.addresses).toContainEqual({ type: 'InternalIP', address: '10.127.0.1' });
    expect(node.status.allocatable).toMatchObject({ cpu: '1900m', memory: '3584Mi', pods: '100' });
  });

  it('shows its resources to the operator, with printer columns', async () => {
    const tables = await stack.hosting('get', 'ebbtide', '-A', '-l', `ebbtide.dev/cluster-id=${cluster.id}`);
    expect(tables).toMatch(/cluster\.ebbtide\.dev\/main +Ready +did:plc:/);
    expect(tables).toMatch(/nodeclaim\.ebbtide\.dev\/main-node1 +main +small +Running +did:plc:/);
    expect(tables).toMatch(/infra\.ebbtide\.dev\/\w+ +main +did:plc:/);
    expect(tables).toMatch(/computecontract\.ebbtide\.dev\/\S+ +main-node1 +Active +did:plc:/);
  });

  it('made the contract through signed records on the PDS, which hold no secret', async () => {
    const [claim] = await cluster.claims();
    contract = JSON.parse(
      await stack.hosting(
        'get',
        'computecontract',
        claim!.metadata.uid,
        '-n',
        'ebbtide-system',
        '-o',
        'json',
      ),
    );
    const { status } = contract;
    const rfp = await reader.followSigned(status.rfp, market.Rfps);
    const bid = await reader.followSigned(status.winner.bid, market.Bids);
    const accept = await reader.followSigned(status.accept, market.Accepts);
    const receipt = await reader.followSigned(status.receipt, market.Receipts);
    expect([rfp, bid, accept, receipt].map(market.authorOf)).toEqual([
      stack.account,
      claim!.status.bidder,
      stack.account,
      claim!.status.bidder,
    ]);
    expect(receipt.value.cid).toBe(market.receiptBinding(receipt.value, accept.value, stack.account));

    const { value: vm } = await reader.follow(rfp.value.payload, market.Vms);
    expect(vm).toMatchObject({
      cpus: 2,
      mem: '4G',
      role: `node-${claim!.metadata.uid}`,
      user_data: expect.stringMatching(/^#cloud-config\n/),
    });
    expect(vm.user_data).not.toMatch(/PRIVATE KEY|eyJ[\w-]+\.eyJ|\bmain\b/);
  });
});

describe('stock kubectl and helm', () => {
  it('follows a log', async () => {
    const logs = cluster.startKubectl(['logs', '-f', 'web']);
    await eventually(() => expect(logs.output.stdout).toBe('first line\n'));
    await cluster.kubectl('exec', 'web', '--', 'sh', '-c', 'echo second line > /proc/1/fd/1');
    await eventually(() => expect(logs.output.stdout).toBe('first line\nsecond line\n'));
    await logs.stop();
  });

  describe.each([
    ['WebSocket', 'true'],
    ['SPDY', 'false'],
  ])('over %s', (_, websockets) => {
    const env = {
      KUBECTL_REMOTE_COMMAND_WEBSOCKETS: websockets,
      KUBECTL_PORT_FORWARD_WEBSOCKETS: websockets,
    };

    it('execs, with input, both outputs and the exit code', async () => {
      const args = ['exec', '-i', 'web', '--', 'sh', '-c', 'tr a-z A-Z; echo oops >&2; exit 3'];
      expect(await cluster.startKubectl(args, { env, input: 'shout' }).done).toEqual({
        code: 3,
        stdout: 'SHOUT',
        stderr: expect.stringContaining('oops'),
      });
    });

    it('copies a large file there and back', async () => {
      const [sent, received] = [join(stack.dir, 'sent'), join(stack.dir, `received-${websockets}`)];
      writeFileSync(sent, randomBytes(20 * 2 ** 20));
      await sh('kubectl', ['cp', sent, 'web:/tmp/file'], { env: { ...cluster.env, ...env } });
      await sh('kubectl', ['cp', 'web:/tmp/file', received], { env: { ...cluster.env, ...env } });
      expect(readFileSync(received).equals(readFileSync(sent))).toBe(true);
    });

    it('forwards a port', async () => {
      const forward = cluster.startKubectl(['port-forward', '--address=127.0.0.1', 'pod/web', ':8080'], {
        env,
      });
      const port = await eventually(() => /127\.0\.0\.1:(\d+)/.exec(forward.output.stdout)![1]);
      expect(await (await fetch(`http://127.0.0.1:${port}/`)).text()).toBe('served\n');
      await forward.stop();
    });
  });

  it('passes on the refusal of an upgrade', async () => {
    const { code, stderr } = await cluster.startKubectl(['exec', 'web', '--as=nobody', '--', 'true']).done;
    expect([code, stderr]).toEqual([1, expect.stringMatching(/forbidden/i)]);
    const headers = { connection: 'Upgrade', upgrade: 'SPDY/3.1' };
    const answer = await stack.http('POST', '/api/v1/namespaces/default/pods/absent/exec?command=true', {
      token: cluster.access.token,
      headers,
    });
    expect(answer).toMatchObject({ status: 404, body: { kind: 'Status', details: { name: 'absent' } } });
  });

  it('serves a bare path to the cluster that the token names', async () => {
    expect(JSON.parse(await cluster.kubectl('get', '--raw', '/api/v1/nodes')).items[0].metadata.name).toBe(
      'main-node1',
    );
    expect(await cluster.kubectl('get', '--raw', '/healthz')).toBe('ok');
  });

  it('installs a chart, whose Service answers another pod', async () => {
    const chart = join(ROOT, 'e2e/fixtures/chart');
    await sh(
      'helm',
      ['install', 'greeter', chart, '--set', 'greeting=ahoy', '--wait', `--timeout=${patient(120)}s`],
      {
        env: cluster.env,
      },
    );
    const { spec } = await cluster.get('service', 'greeter');
    await eventually(async () =>
      expect(
        await cluster.kubectl(
          'exec',
          'web',
          '--',
          'timeout',
          '3',
          'wget',
          '-qO-',
          `http://${spec.clusterIP}`,
        ),
      ).toBe('ahoy\n'),
    );
    await sh('helm', ['uninstall', 'greeter'], { env: cluster.env });
  });

  it('lets a pod reach its API server with its service account', async () => {
    const script = `wget -qO- --header "Authorization: Bearer $(cat /var/run/secrets/kubernetes.io/serviceaccount/token)" \
      --header "Content-Type: application/json" --post-data '{"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"}' \
      https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT/apis/authentication.k8s.io/v1/selfsubjectreviews`;
    const review = JSON.parse(await cluster.kubectl('exec', 'web', '--', 'sh', '-c', script));
    expect(review.status.userInfo.username).toBe('system:serviceaccount:default:default');
  });
});

it('runs a loaded image, takes a new one under its tag, and deletes it', () => loadReplaceAndDelete(cluster));

describe('when the work is gone', () => {
  it('gives the node back, and leaves no pod, guest, Node, contract or grant', async () => {
    const grant = () =>
      reader.find(stack.account, market.RbacGrants, market.rbacKey(contract.status.accept.uri));
    expect(await grant()).toBeDefined();
    await cluster.kubectl('delete', 'pod', 'web', '--wait=false');
    await cluster.untilNoNodes();
    expect((await cluster.get('pods')).items).toEqual([]);
    expect(await stack.ebb('nodes', 'main')).toMatch(/^main-node1 +small +Released /m);
    expect(
      await stack.hosting(
        'get',
        'infras,computecontracts',
        '-A',
        '-l',
        `ebbtide.dev/cluster-id=${cluster.id}`,
        '-o',
        'name',
      ),
    ).toBe('');
    expect(await grant()).toBeUndefined();
  });

  it("still has the deleted pod's output and exit code", async () => {
    expect(await stack.tryEbb(['logs', 'main', 'web'])).toEqual({
      code: 0,
      stdout: 'first line\nsecond line\n',
      stderr: expect.stringContaining('exit code 0 (Completed)'),
    });
  });

  it('still lists its records, and has told its steps as Events in the tenant', async () => {
    const { vm, rfp, winner, accept, receipt } = contract.status;
    expect(await stack.ebb('nodes', 'main', '-o', 'wide')).toContain(
      [vm, rfp, winner.bid, accept, receipt].map(({ uri }) => uri).join(' '),
    );
    await eventually(async () => {
      const { items } = await cluster.get(
        'events',
        '--field-selector=source=node-market,involvedObject.name=main-node1',
      );
      expect(items.map(({ reason }: any) => reason).sort()).toEqual([
        'BidChosen',
        'Joined',
        'Released',
        'Rented',
        'Requested',
      ]);
    });
  });

  it("has the bidder's signed word that the guest ended on our signed request", async () => {
    const { receipt, winner } = contract.status;
    const event = await reader.find(
      winner.bidder,
      market.Events,
      market.eventKeys('terminated', receipt.uri).event,
    );
    const { value } = await reader.followSigned(
      (await reader.verified(event!)).value.payload,
      market.VmTerminations,
    );
    expect(value.reason).toBe('deleted_on_request');
    expect((await reader.followSigned(value['request'] as any, market.VmDeletes)).value.reason).toBe(
      'released',
    );
  });
});
