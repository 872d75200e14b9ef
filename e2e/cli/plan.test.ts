import { join } from 'node:path';
import { describe, expect, it } from '@jest/globals';
import { outsideFile, ROOT, start } from '../support/shell';

const plan = (args: string[], input?: string) =>
  start(join(ROOT, 'bin/ebb'), ['plan', ...args], { input, env: { EBBTIDE_SHAPES: undefined } }).done;
const pod = (name: string, cpu: string) =>
  `---\nkind: Pod\nmetadata: {name: "${name}"}\nspec:\n  containers: [{resources: {requests: {cpu: ${cpu}}}}]\n`;
const workloads = outsideFile('data/workloads');

describe('ebb plan', () => {
  it('prints JSON, and succeeds though a pod is unplaced', async () => {
    const { code, stdout } = await plan(['-f', '-', '-o', 'json'], pod('web', '1') + pod('huge', '99'));
    expect(code).toBe(0);
    expect(JSON.parse(stdout)).toEqual({
      nodes: [{ shape: 'small', pods: ['default/web'] }],
      unplaced: [{ pod: 'default/huge', reason: expect.any(String) }],
      pricePerHour: 20,
    });
  });

  it('prints a table in which names stay text', async () => {
    const { stdout } = await plan(['-f', '-', '--max-nodes', '1'], pod('a\\e[2J', '7') + pod('b', '7'));
    expect(stdout).toContain('1 node for 1 pod, at 72 an hour. 1 pod unplaced.');
    expect(stdout).not.toContain('\x1b');
  });

  it('names a bad quantity in one line', async () => {
    expect(await plan(['-f', '-'], pod('web', 'lots'))).toEqual({
      code: 1,
      stdout: '',
      stderr:
        'error: standard input, line 5, spec.containers[0].resources.requests.cpu: "lots" is not a quantity, such as 500m, 2 or 4Gi.\n',
    });
  });

  it('places the workloads of a file and a folder, beside their DaemonSet', async () => {
    const [shop, monitoring] = ['shop.yaml', 'monitoring'].map((name) =>
      join(ROOT, 'e2e/scaling/workloads', name),
    );
    const { nodes, unplaced } = JSON.parse(
      (await plan(['-f', shop!, '-f', monitoring!, '-o', 'json'])).stdout,
    );
    expect([nodes.map(({ shape }: any) => shape), unplaced]).toEqual([['small'], []]);
    expect(nodes[0].pods.sort()).toEqual([
      'default/cache-0',
      'default/orders-0',
      'default/orders-1',
      'default/storefront-0',
      'default/storefront-1',
      'default/storefront-2',
      'monitoring/dashboard-0',
      'monitoring/dashboard-1',
    ]);
  });

  (workloads ? it : it.skip)('places real workloads, from several paths', async () => {
    const [guestbook, boutique, monitoring] = [
      'guestbook.yaml',
      'online-boutique.yaml',
      'kube-prometheus',
    ].map((name) => join(workloads!, name));
    const { stdout } = await plan(['-f', guestbook!, boutique!, '-f', monitoring!, '-o', 'json']);
    expect(JSON.parse(stdout)).toMatchObject({ nodes: [{ shape: 'medium' }], unplaced: [] });
  });
});
