import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { IMAGE } from '../support/cluster';
import { ingressPortsOf, visit } from '../support/ingress';
import { ROOT, sh } from '../support/shell';
import { EBB, Stack } from '../support/stack';

describe('a state directory of format 1, as it was first written', () => {
  const dir = mkdtempSync(join(tmpdir(), 'ebbtide-kept-'));
  let stack: Stack;
  const kubectl = (...args: string[]) =>
    sh('kubectl', ['--kubeconfig', join(dir, 'kept.kubeconfig'), ...args], { env: stack.env });

  beforeAll(async () => {
    await sh('tar', ['-xzf', join(ROOT, 'e2e/fixtures/state-1.tar.gz'), '-C', dir]);
    await sh(EBB, ['local', 'up', '--dir', dir, '--no-egress', '--bidders', '1', '--detach']);
    stack = await Stack.open(dir);
  });
  afterAll(async () => {
    await sh(EBB, ['local', 'down', '--dir', dir]);
    rmSync(dir, { recursive: true });
  });

  it('has its cluster, with its settings and its claim', async () => {
    expect(await stack.api.listClusters()).toMatchObject([
      { metadata: { name: 'kept' }, spec: { scaling: { maxNodes: 3 } }, status: { reason: 'asleep' } },
    ]);
    expect(await stack.api.listNodes('kept')).toMatchObject([{ status: { phase: 'Released' } }]);
  });

  it("opens the tenant's data to the kubeconfig of that time", async () => {
    expect(await kubectl('get', 'secret', 'pin', '-o', 'jsonpath={.data.pin}')).toBe(btoa('sesame'));
    expect(await kubectl('get', 'configmap', 'tide', '-o', 'jsonpath={.data.low}')).toBe('04:10');
  });

  it('has `durable` as its only default StorageClass', async () => {
    const marks =
      '{range .items[*]}{.metadata.name}={.metadata.annotations.storageclass\\.kubernetes\\.io/is-default-class} {end}';
    expect(await kubectl('get', 'storageclasses', '-o', `jsonpath=${marks}`)).toBe(
      'data-ends-with-node=false durable=true ',
    );
  });

  it('serves Ingresses on two ports of its block, and has the IngressClass', async () => {
    for (const scheme of ['http', 'https'])
      expect((await visit(ingressPortsOf(stack), `${scheme}://unknown.apps.localhost`)).status).toBe(404);
    expect(await kubectl('get', 'ingressclasses', '-o', 'name')).toBe(
      'ingressclass.networking.k8s.io/ebbtide\n',
    );
  });

  it('no longer warns that NetworkPolicies are not enforced', async () => {
    const stored = await kubectl(
      'get',
      'validatingadmissionpolicies,validatingadmissionpolicybindings',
      '-o',
      'name',
    );
    expect(stored).not.toContain('network-policies');
  });

  it('has every version of a secret', async () => {
    expect(await stack.ebb('secret', 'get', 'kept', 'db/main', 'password')).toBe('hunter2');
    expect(await stack.api.secretHistory('kept', 'db/main')).toHaveLength(2);
  });

  it('rents again, as the same account and from the same bidder', async () => {
    // The fixture's NodeClaim is more than a week old, so it is pruned once it has a successor.
    const [before] = await stack.api.listNodes('kept');
    await kubectl('run', 'again', '--image', IMAGE, '--', 'sleep', '600');
    await kubectl('wait', '--for=condition=Ready', '--timeout=120s', 'pod/again');
    expect((await stack.api.listNodes('kept')).at(-1)).toMatchObject({
      metadata: { name: 'kept-node2' },
      spec: { account: before!.spec.account },
      status: { bidder: before!.status.bidder },
    });
  });
});
