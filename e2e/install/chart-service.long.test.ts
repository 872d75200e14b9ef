import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, describe, expect, it } from '@jest/globals';
import { renderKubeconfig, Services } from '@ebbtide/controller-kit';
import { extractRelease, helmProgram } from '@ebbtide/testbed';
import { ensureStackPrograms } from '@ebbtide/toolchain';
import { Oracle } from '../scaling/oracle';
import { CHART } from '../support/hosted';
import { ROOT, sh } from '../support/shell';

// How Helm patches the public Services shows on a bare API server, where no pod runs.
const server = new Oracle();
const api = await server.start();
const folder = mkdtempSync(join(tmpdir(), 'ebbtide-upgrade-'));
afterAll(async () => {
  api.close();
  await server.stop();
  rmSync(folder, { recursive: true });
});

const env = { KUBECONFIG: join(folder, 'kubeconfig'), KUBECACHEDIR: folder, HELM_CACHE_HOME: folder };
writeFileSync(env.KUBECONFIG, renderKubeconfig('hosting', api.access), { mode: 0o600 });
await extractRelease(ROOT, folder, 'charts');
const [helm, { kubectl }] = [await helmProgram(), await ensureStackPrograms()];
const isHelm3 = (await sh(helm, ['version', '--short'])).startsWith('v3.');

const service = (name: string) => api.get(Services, { namespace: 'default', name });
const portsOf = async (name: string) =>
  (await service(name))
    ?.spec!.ports!.filter((each) => !each.name!.startsWith('lb-'))
    .map(({ protocol, port }) => `${protocol} ${port}`);
const giveAddress = () =>
  sh(
    kubectl,
    [
      'patch',
      'service/ebbtide',
      '--subresource=status',
      '-p',
      '{"status":{"loadBalancer":{"ingress":[{"ip":"192.0.2.1"}]}}}',
    ],
    { env },
  );

describe.each([
  ['a three-way merge', isHelm3 ? [] : ['--server-side=false']],
  ...(isHelm3 ? [] : [['server-side apply', ['--server-side=true']] as [string, string[]]]),
])('with %s', (_, mode) => {
  const apply = (chart: string, ...flags: string[]) =>
    sh(
      helm,
      [
        'upgrade',
        '--install',
        'ebbtide',
        chart,
        '-f',
        join(CHART, 'ci/minimal-values.yaml'),
        ...mode,
        ...flags,
      ],
      { env },
    );
  const installRelease = () => apply(join(folder, 'charts/ebbtide'));
  afterEach(async () => {
    await sh(helm, ['uninstall', 'ebbtide'], { env });
    // Kubernetes' finalizer waits for minutes if it finds that a kind's watch cache has not been filled yet.
    const kinds = await sh(kubectl, ['get', 'crds', '-o', 'jsonpath={.items[*].metadata.name}'], { env });
    await sh(kubectl, ['get', kinds.replaceAll(' ', ','), '-A'], { env });
    await sh(kubectl, ['delete', 'crds', '--all'], { env });
  });

  it("the release's Service keeps its ports through every upgrade, until the tunnel gets another port", async () => {
    await installRelease();
    await giveAddress();
    const { metadata, spec } = (await service('ebbtide'))!;
    for (const flags of [
      ['--reuse-values'],
      [],
      ['--set=expose.stun=false'],
      ['--set=settings.STUN_ADDRESS=stun.example:3478'],
    ]) {
      await apply(CHART, ...flags);
      expect(await service('ebbtide')).toMatchObject({ metadata: { uid: metadata!.uid }, spec });
      expect(await service('ebbtide-stun')).toBeUndefined();
    }
    await apply(CHART, '--set=loadBalancers.ports=40');
    expect(await portsOf('ebbtide')).toEqual(['TCP 443', 'TCP 8444', 'UDP 8444']);

    await apply(CHART, '--set=expose.tunnelPort=9444');
    expect([await portsOf('ebbtide'), await portsOf('ebbtide-stun')]).toEqual([
      ['TCP 443', 'TCP 9444'],
      ['UDP 3478'],
    ]);
  });

  it('a Service that got no address is named, and is split once it has been deleted', async () => {
    await installRelease();
    await expect(apply(CHART)).rejects.toThrow('kubectl -n default delete service ebbtide');
    await sh(kubectl, ['delete', 'service', 'ebbtide'], { env });
    for (const stun of [true, false, true]) {
      await apply(CHART, `--set=expose.stun=${stun}`);
      expect(await portsOf('ebbtide')).toEqual(['TCP 443', 'TCP 8444']);
      expect(await portsOf('ebbtide-stun')).toEqual(stun ? ['UDP 3478'] : undefined);
    }
  });
});
