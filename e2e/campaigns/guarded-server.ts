import { expect } from '@jest/globals';
import { Pods, type KubeClient } from '@ebbtide/controller-kit';
import { networkPolicy, podsOf } from '../network/policies';
import { deployment, type TestCluster } from '../support/cluster';
import { service } from '../support/node-pods';
import { eventually } from '../support/shell';
import { pick } from './chance';
import type { Subject } from './subject';
import type { Work } from './work';

const namespace = 'default';
const SERVER = 'guarded';
const CLIENTS = ['allowed', 'denied'];
/** It prints the path of each request. */
const SERVE = 'mkdir /www; httpd -f -vv -p 8080 -h /www &';

/**
 * A server that a NetworkPolicy opens to one of two clients. Both run on every node, and differ only in their labels.
 * Pods are replaced all the time, so that a new one may get the address of another kind.
 */
export class GuardedServer implements Subject {
  /** The client pods whose requests have reached the server. */
  private readonly arrived = new Set<string>();
  private replaced = 0;

  private constructor(
    private readonly cluster: TestCluster,
    private readonly kube: KubeClient,
  ) {}

  static async deploy(cluster: TestCluster, kube: KubeClient, work: Work) {
    await cluster.apply(
      networkPolicy(SERVER, { app: SERVER }, { ingress: [{ from: [podsOf('allowed')] }] }),
      service(SERVER, SERVER, [{ port: 80, targetPort: 8080 }]),
      deployment(SERVER, 1, { cpu: '10m', script: SERVE }),
    );
    const { clusterIP } = (await cluster.get('service', SERVER)).spec;
    await cluster.apply(...CLIENTS.map((name) => clientsOf(name, clusterIP)));
    const server = new GuardedServer(cluster, kube);
    work.keep('looks at the guarded server', 2_000, () => server.look());
    work.keep(
      'policies',
      4_000,
      () => server.expectAllowedThrough(),
      () => server.replacePod(),
    );
    return server;
  }

  get harm() {
    return this.through('denied').map((name) => `${name} got through the NetworkPolicy.`);
  }

  async verify() {
    await eventually(() => this.expectAllowedThrough());
  }

  async proveChecks() {
    const { cluster } = this;
    await cluster.kubectl('delete', 'networkpolicy', SERVER);
    await eventually(async () => {
      await this.look();
      const denied = await this.pods('denied');
      expect(this.harm).toEqual(denied.map(() => expect.stringContaining('got through')));
    });
    await cluster.apply(networkPolicy(SERVER, { app: SERVER }, { ingress: [] }));
    await cluster.kubectl('delete', 'pods', '-l', 'app=allowed');
    await eventually(async () =>
      expect(await this.pods('allowed')).toHaveLength((await this.pods('denied')).length),
    );
    await expect(eventually(() => this.expectAllowedThrough(), 5_000)).rejects.toThrow('has not got through');
  }

  summary() {
    const [allowed, denied] = CLIENTS.map((name) => this.through(name).length);
    return `Through the NetworkPolicy: ${allowed} allowed pods, ${denied} denied. Pods replaced: ${this.replaced}`;
  }

  private through(client: string) {
    return [...this.arrived].filter((name) => name.startsWith(client));
  }

  private async look() {
    for (const name of await this.pods(SERVER)) {
      const log = await this.kube.text(`/api/v1/namespaces/${namespace}/pods/${name}/log`);
      for (const [, client] of log.matchAll(/url:\/(\S+)\n/g)) this.arrived.add(client!);
    }
  }

  /** Both clients run on at least two nodes, and every allowed pod has reached the server. */
  private async expectAllowedThrough() {
    await this.look();
    const [allowed, denied] = [await this.pods('allowed'), await this.pods('denied')];
    expect(Math.min(allowed.length, denied.length)).toBeGreaterThanOrEqual(2);
    const blocked = allowed.find((name) => !this.arrived.has(name));
    if (blocked) throw new Error(`${blocked} has not got through.`);
  }

  private async replacePod() {
    // A server's log goes with its pod.
    await this.look();
    const name = pick(await this.pods(SERVER, ...CLIENTS));
    await this.kube.delete(Pods, { namespace, name });
    this.replaced++;
  }

  /** The names of those that run. */
  private async pods(...apps: string[]) {
    const { items } = await this.kube.list(Pods, { namespace, labelSelector: `app in (${apps.join()})` });
    return items.flatMap(({ metadata, status }) => (status?.phase === 'Running' ? [metadata!.name!] : []));
  }
}

function clientsOf(name: string, address: string) {
  const script = `(while :; do wget -q -T 1 -O /dev/null http://${address}/$HOSTNAME 2>/dev/null; sleep 1; done) &`;
  const { spec, ...rest } = deployment(name, 1, { cpu: '10m', script });
  return { ...rest, kind: 'DaemonSet', spec: { selector: spec.selector, template: spec.template } };
}
