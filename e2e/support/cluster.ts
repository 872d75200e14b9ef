import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { loadKubeconfig } from '@ebbtide/controller-kit';
import { eventually, sh, start, type Options } from './shell';
import type { Stack } from './stack';

export const IMAGE = 'ebbtide.local/busybox:1';

/** A pod that runs a script, then idles, and ends at once when it is asked to. */
export function pod(name: string, { script = '', cpu = '100m', spec = {}, container = {} } = {}) {
  const command = ['sh', '-c', `trap 'exit 0' TERM\n${script}\nsleep 3600 & wait`];
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, labels: { app: name } },
    spec: {
      containers: [{ name: 'app', image: IMAGE, command, resources: { requests: { cpu } }, ...container }],
      ...spec,
    },
  };
}

export function deployment(name: string, replicas: number, options?: Parameters<typeof pod>[1]) {
  const { metadata, spec } = pod(name, options);
  const template = { metadata: { labels: metadata.labels }, spec };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata,
    spec: { replicas, selector: { matchLabels: metadata.labels }, template },
  };
}

/** A tenant's cluster, used with stock kubectl and the printed kubeconfig. */
export class TestCluster {
  private constructor(
    readonly stack: Stack,
    readonly name: string,
    readonly id: string,
    readonly kubeconfig: string,
  ) {}

  static async create(stack: Stack, name: string, ...flags: string[]) {
    const { spec } = await stack.ebbJson('cluster', 'create', name, '--wait', ...flags);
    const kubeconfig = join(stack.dir, `${spec.id}.kubeconfig`);
    writeFileSync(kubeconfig, await stack.ebb('kubeconfig', name), { mode: 0o600 });
    return new TestCluster(stack, name, spec.id, kubeconfig);
  }

  get env() {
    return { ...this.stack.env, KUBECONFIG: this.kubeconfig };
  }

  get access() {
    return loadKubeconfig(this.kubeconfig);
  }

  kubectl(...args: string[]) {
    return sh('kubectl', args, { env: this.env });
  }

  startKubectl(args: string[], { env, input }: Options = {}) {
    return start('kubectl', args, { env: { ...this.env, ...env }, input });
  }

  apply(...items: object[]) {
    return sh('kubectl', ['apply', '-f', '-'], {
      env: this.env,
      input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
    });
  }

  async get(...args: string[]) {
    return JSON.parse(await this.kubectl('get', ...args, '-o', 'json'));
  }

  untilReady(...pods: string[]) {
    return this.kubectl(
      'wait',
      '--for=condition=Ready',
      '--timeout=120s',
      ...pods.map((name) => `pod/${name}`),
    );
  }

  claims() {
    return this.stack.api.listNodes(this.name);
  }

  /** The guests that really run for this cluster's claims. */
  async guests() {
    const uids = (await this.claims()).map(({ metadata }) => metadata.uid);
    const guests: any[] = await this.stack.ebbJson('local', 'guests');
    return guests.filter(({ role }) => uids.some((uid) => role.includes(uid)));
  }

  async untilNoNodes() {
    await eventually(async () =>
      expect((await this.claims()).filter(({ status }) => status.teardown !== 'Done')).toEqual([]),
    );
    expect((await this.get('nodes')).items).toEqual([]);
    expect(await this.guests()).toEqual([]);
  }

  delete() {
    return this.stack.ebb('cluster', 'delete', this.name, '--wait');
  }
}
