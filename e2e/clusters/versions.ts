import { readlinkSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { compareVersions, defaultMinor } from '@ebbtide/toolchain';
import { expect } from '@jest/globals';
import { deployment, type TestCluster } from '../support/cluster';
import { keysOf } from '../support/control-plane';
import { lane, topic } from '../support/lanes';
import { eventually } from '../support/shell';
import type { Stack } from '../support/stack';

export function versionScenarios(stack: Stack) {
  // A run for an older minor version has none to upgrade to.
  if (compareVersions(defaultMinor(), '1.34') < 0) return;
  const versions = async (cluster: TestCluster) => [
    JSON.parse(await cluster.kubectl('get', '--raw', '/version')).minor,
    ...(await cluster.get('nodes')).items.map(
      ({ status }: any) => status.nodeInfo.kubeletVersion.split('.')[1],
    ),
  ];

  topic('versions and CAs', () => {
    const it = lane(stack, 'versions', '--version', '1.32', '--hold', '0');

    it('reports an upgrade that fails, and serves on at the old version', async (cluster) => {
      await cluster.apply(deployment('app', 1));
      await cluster.untilServing();
      expect(await versions(cluster)).toEqual(['32', '32']);
      await expect(stack.ebb('cluster', 'upgrade', cluster.name, '--version', '1.34')).rejects.toThrow(
        'one minor at a time',
      );

      const program = stack.folder.run('versions/1.33/kube-apiserver');
      const real = readlinkSync(program);
      rmSync(program);
      writeFileSync(program, '#!/bin/sh\necho "Error: this build is broken"\nexit 1\n', { mode: 0o755 });
      try {
        await expect(stack.ebb('cluster', 'upgrade', cluster.name, '--wait')).rejects.toThrow(
          /stays at 1\.32.*this build is broken/,
        );
      } finally {
        rmSync(program);
        symlinkSync(real, program);
      }
      await cluster.untilServing();
      expect(await versions(cluster)).toEqual(['32', '32']);
      expect(await cluster.claims()).toHaveLength(1);
    });

    it('says that the version has ended, in `ebb cluster get`, in `ebb doctor` and in a metric', async (cluster) => {
      const ended =
        /runs Kubernetes 1\.32, which has had no security fixes since 2026-02-28.*takes it to 1\.33/s;
      expect((await stack.tryEbb(['cluster', 'get', cluster.name])).stderr).toMatch(ended);
      expect((await stack.tryEbb(['doctor'])).stdout).toMatch(ended);
      const metrics = await fetch(`http://${stack.network.address('gateway-ops')}/metrics`);
      expect(await metrics.text()).toMatch(
        /^ebbtide_clusters_by_version\{version="1\.32",ended="true".*\} [1-9]/m,
      );
    });

    it('backs up, upgrades, and then replaces the node', async (cluster) => {
      await stack.ebb('cluster', 'upgrade', cluster.name, '--wait');
      expect(await stack.api.listBackups(cluster.name)).toContainEqual(
        expect.objectContaining({ reason: 'upgrade' }),
      );
      await eventually(async () => expect(await versions(cluster)).toEqual(['33', '33']), 150_000);
      await cluster.untilServing();
      expect((await cluster.claims()).map(({ spec }) => spec.version)).toEqual(['1.32', '1.33']);
      await expect(stack.ebb('cluster', 'upgrade', cluster.name, '--version', '1.32')).rejects.toThrow(
        'downgraded',
      );
    });

    it('rotates the CA while a node keeps serving, and then trusts the old one no more', async (cluster) => {
      const before = (await keysOf(cluster)).keys['caCert']!;
      const pinned = (value: string) =>
        cluster.kubectl('annotate', 'pods', '--all', `ebbtide.dev/do-not-disrupt${value}`);
      await pinned('=true');
      await stack.ebb('cluster', 'rotate-ca', cluster.name);
      await cluster.untilStatus({ phase: 'Ready', caRotation: { step: 'ReplacingNodes' } });
      await cluster.untilServing();
      expect(await cluster.file('ca.crt')).toContain(before);

      await pinned('-');
      await cluster.untilStatus({ phase: 'Ready', caGeneration: 1 }, 150_000);
      await cluster.untilServing();
      expect(await cluster.file('ca.crt')).not.toContain(before);
      expect((await keysOf(cluster)).keys).not.toHaveProperty('nextCaKey');
      const stories = (await cluster.claims()).map(
        ({ spec, status }) => `${spec.reason} ${status.phase}: ${status.message}`,
      );
      expect(stories).toEqual([
        expect.stringMatching(/^No node had room.* Released: It dates from before/),
        expect.stringMatching(/^It replaces versions-node1.* Released: It dates from before/),
        expect.stringMatching(/^It replaces versions-node2.* Running/),
      ]);
    });
  });
}
