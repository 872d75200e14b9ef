import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { ConfigMaps, Deployments, KubeClient, loadKubeconfig, Pods } from '@ebbtide/controller-kit';
import { secretEntries, type CreateClusterRequest, type GatewayClient } from '@ebbtide/sdk';
import { deployment } from '../support/cluster';
import { associate } from '../support/oauth';
import { Person } from '../support/people';
import { eventually } from '../support/shell';
import type { Stack } from '../support/stack';
import type { Subject } from './subject';

/** Each holds up to 200 keys. */
const SECRET_PATHS = 50;
const WAKE_LIMIT_MS = 600_000;
const namespace = 'default';
const SCALED = 'scaled';

/** Another account, which the bidders serve. */
export async function newAccount(stack: Stack, name: string) {
  const person = await Person.signedIn(stack, name);
  await associate(person, stack.folder.data('pds'));
  return person.api;
}

/** One cluster as its owner uses it, with a memory of every write that was acknowledged. */
export class Tenant implements Subject {
  private readonly configMaps: string[] = [];
  /** Each is a path and a key. */
  private readonly secrets: string[] = [];
  private sequence = 0;

  private constructor(
    readonly api: GatewayClient,
    readonly name: string,
    readonly id: string,
    readonly kube: KubeClient,
  ) {}

  static async create(stack: Stack, api: GatewayClient, request: CreateClusterRequest) {
    const { spec } = await api.createCluster(request);
    await eventually(async () => expect((await api.getCluster(request.name)).status.url).toBeDefined());
    const file = join(stack.dir, `${spec.id}.kubeconfig`);
    writeFileSync(file, await api.kubeconfig(request.name), { mode: 0o600 });
    return new Tenant(api, request.name, spec.id, new KubeClient(loadKubeconfig(file)));
  }

  /** One request, which waits for as long as the gateway holds it. The client's own limit is shorter than that. */
  async wake() {
    await this.kube.text(`/api/v1/namespaces/${namespace}`, WAKE_LIMIT_MS);
  }

  async write() {
    const name = `write-${++this.sequence}`;
    await this.kube.create(ConfigMaps, { metadata: { namespace, name }, data: { name } });
    this.configMaps.push(name);
  }

  /** Each write has a key of its own, so one that arrives late can't hide the loss of another. */
  async writeSecret() {
    const [path, key] = [`path-${this.secrets.length % SECRET_PATHS}`, `key-${++this.sequence}`];
    await this.api.setSecret(this.name, { path, entries: secretEntries([[key, path]]) });
    this.secrets.push(`${path} ${key}`);
  }

  async verify() {
    expect(await eventually(() => this.lostWrites())).toEqual([]);
  }

  async proveChecks() {
    const [name, secret] = [this.configMaps[0]!, this.secrets[0]!];
    const [path, key] = secret.split(' ') as [string, string];
    await this.kube.delete(ConfigMaps, { namespace, name });
    await this.api.deleteSecret(this.name, { path, keys: [key] });
    expect(await this.lostWrites()).toEqual([name, secret]);
  }

  summary() {
    return `Acknowledged by ${this.name}: ${this.configMaps.length} ConfigMaps, ${this.secrets.length} secrets`;
  }

  /** The acknowledged writes that are not there. It throws if that can't be told. */
  private async lostWrites() {
    const [configMaps, secrets] = [[...this.configMaps], [...this.secrets]];
    const { items } = await this.kube.list(ConfigMaps, { namespace });
    const stored = new Set(items.map(({ data }) => data?.['name']));
    for (const { path } of secrets.length > 0 ? await this.api.listSecrets(this.name) : [])
      for (const { key } of (await this.api.getSecret(this.name, { path })).entries)
        stored.add(`${path} ${key}`);
    return [...configMaps, ...secrets].filter((each) => !stored.has(each));
  }

  /** Each pod needs a node of its own, whichever Deployment it belongs to. */
  async scale(replicas: number, { name = 'app', nodeSelector = {} } = {}) {
    const container = { ports: [{ containerPort: 80, hostPort: 8080 }] };
    const { metadata, ...app } = deployment(name, replicas, { container, spec: { nodeSelector } });
    Object.assign(app.spec.template.metadata, { labels: { app: name, [SCALED]: 'true' } });
    await this.kube.apply(Deployments, { ...app, metadata: { ...metadata, namespace } }, 'campaign');
  }

  /** Throws unless so many of those pods run, and each answers through its node's tunnel. */
  async expectPods(count: number) {
    const { items } = await this.kube.list(Pods, { namespace, labelSelector: SCALED });
    expect(items.map(({ status }) => status?.containerStatuses?.[0]?.ready)).toEqual(Array(count).fill(true));
    for (const { metadata } of items)
      await this.kube.text(`/api/v1/namespaces/${namespace}/pods/${metadata!.name}/log`);
  }

  async expectNoNodes() {
    const claims = await this.api.listNodes(this.name);
    expect(claims.filter(({ status }) => status.teardown !== 'Done')).toEqual([]);
  }

  async expectAsleep() {
    expect((await this.api.getCluster(this.name)).status).toMatchObject({ reason: 'asleep' });
  }
}
