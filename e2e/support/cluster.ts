import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { loadKubeconfig } from '@ebbtide/controller-kit';
import { LABELS, lastSequence, refOf, rentalUid, type Bus } from '@ebbtide/sdk';
import { processesOf } from './control-plane';
import type { Installation } from './installation';
import { eventually, patient, sh, start, type Options } from './shell';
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

export function budget(name: string, app: string, minAvailable = 1) {
  return {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { name },
    spec: { minAvailable, selector: { matchLabels: { app } } },
  };
}

/** An admission policy and its binding, which refuse the writes for which the expression is false. */
export function refusing(name: string, rule: object, validation: object, objectSelector = {}) {
  const base = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name } };
  const resourceRules = [{ apiGroups: ['*'], apiVersions: ['*'], ...rule }];
  return [
    {
      ...base,
      kind: 'ValidatingAdmissionPolicy',
      spec: { matchConstraints: { resourceRules, objectSelector }, validations: [validation] },
    },
    {
      ...base,
      kind: 'ValidatingAdmissionPolicyBinding',
      spec: { policyName: name, validationActions: ['Deny'] },
    },
  ];
}

/** A tenant's cluster, used with stock kubectl and the printed kubeconfig. */
export class TestCluster<S extends Installation = Stack> {
  private constructor(
    readonly stack: S,
    readonly name: string,
    readonly id: string,
    readonly kubeconfig: string,
  ) {}

  static async create<S extends Installation>(stack: S, name: string, ...flags: string[]) {
    await stack.ebb('cluster', 'create', name, '--wait', ...flags);
    return TestCluster.open(stack, name);
  }

  static async open<S extends Installation>(stack: S, name: string) {
    const { spec } = await stack.api.getCluster(name);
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

  /** Runs a script as root on a guest, as its bidder could, through a privileged pod that has `hostPID`. */
  onGuestOf(pod: string, script: string) {
    const enter = ['nsenter', '-t', '1', '-m', '-n', '/bin/sh', '-c'];
    return this.kubectl('exec', pod, '--', ...enter, `PATH=/usr/sbin:/usr/bin:/sbin:/bin; ${script}`);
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

  async untilReady(...pods: string[]) {
    const names = pods.map((name) => `pod/${name}`);
    try {
      return await this.kubectl('wait', '--for=condition=Ready', `--timeout=${patient(120)}s`, ...names);
    } catch (error) {
      const events = await this.kubectl('get', 'events', '--field-selector=type=Warning').catch(String);
      const claims = (await this.claims().catch(() => [])).map(
        ({ metadata, status }) => `${metadata.name} ${status.phase} ${status.message ?? ''}`,
      );
      throw new Error([String(error), ...claims, events].join('\n'), { cause: error });
    }
  }

  /** Waits until a command runs in the Deployment `app`. */
  untilServing() {
    return eventually(async () =>
      expect(
        await this.kubectl('exec', 'deployment/app', '--request-timeout=10s', '--', 'echo', 'here'),
      ).toBe('here\n'),
    );
  }

  async status() {
    return (await this.stack.api.getCluster(this.name)).status;
  }

  untilStatus(expected: Record<string, unknown>, timeoutMs?: number) {
    return eventually(async () => {
      const status = await this.status();
      expect(status).toMatchObject(expected);
      return status;
    }, timeoutMs);
  }

  untilCondition(type: string, expected: object) {
    return this.untilStatus({
      conditions: expect.arrayContaining([expect.objectContaining({ type, ...expected })]),
    });
  }

  async untilAsleep() {
    await this.untilStatus({ phase: 'Unavailable', reason: 'asleep' });
    await this.untilStopped();
  }

  programs() {
    return this.stack.programsOf(this.id);
  }

  untilStopped() {
    return eventually(async () => expect(await this.programs()).toEqual([]));
  }

  file(name: string) {
    return this.stack.fileOf(this.id, name);
  }

  claims() {
    return this.stack.api.listNodes(this.name);
  }

  /** The shapes of the claims that the work made. */
  async rentedFor(work: () => Promise<unknown>) {
    const before = (await this.claims()).length;
    await work();
    return (await this.claims()).slice(before).map(({ spec }) => spec.shape.name);
  }

  /** Not from its pid file, which outlasts a killed one for a moment. */
  apiServerPid(this: TestCluster<Stack>) {
    const found = processesOf(this).find(({ program }) => program === 'kube-apiserver');
    if (!found) throw new Error(`No API server runs for ${this.name}.`);
    return found.pid;
  }

  async lastClaim() {
    return (await this.claims()).at(-1)!;
  }

  /** Waits until the newest claim's status matches, and returns the claim. */
  untilClaim(status: Record<string, unknown>) {
    return eventually(async () => {
      const claim = await this.lastClaim();
      expect(claim.status).toMatchObject(status);
      return claim;
    });
  }

  /** Asks for nodes as the scaler would. */
  async provision(bus: Bus, ...shapes: string[]) {
    const cluster = refOf(await this.stack.api.getCluster(this.name));
    const after = lastSequence(await this.claims());
    return bus.send('ebb.v1.node-market.provision', { cluster, after, shapes, reason: 'A test.' });
  }

  /** Its objects of one kind in the hosting cluster. */
  async hosted(kind: string): Promise<any[]> {
    return (await this.stack.hostingJson(kind, '-A', '-l', `${LABELS.clusterId}=${this.id}`)).items;
  }

  /** Ends its claims, and with them its back-off and its exclusions. */
  async forgetClaims() {
    await this.stack.hosting('delete', 'nodeclaims', '-A', '-l', `${LABELS.clusterId}=${this.id}`);
    await eventually(async () => expect(await this.hosted('computecontracts,infras')).toEqual([]));
  }

  /** The guests that really run for this cluster's claims. */
  async guests() {
    const uids = (await this.claims()).map(rentalUid);
    const guests: any[] = await this.stack.guests();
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
