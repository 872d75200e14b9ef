import { expect, it } from '@jest/globals';
import { NAMESPACE } from '@ebbtide/testbed';
import { CHART, Hosted } from '../support/hosted';
import { eventually } from '../support/shell';
import { releasedClients } from './released-clients';
import type { Site } from './site';
import { upgradeUnderLoad } from './under-load';

const hosted = await Hosted.open();
const { registry, tag, kind, source } = hosted.installed;

/** What would differ if the public address had been replaced. */
async function publicService() {
  const { metadata, spec } = await hosted.hostingJson('service', '-n', NAMESPACE, 'ebbtide');
  return { uid: metadata.uid, ports: spec.ports };
}

const serviceBefore = await publicService();

const site: Site = {
  installation: hosted,
  release: source,
  async upgrade(awake) {
    await hosted.helm(
      'upgrade',
      'ebbtide',
      CHART,
      '--reset-then-reuse-values',
      `--set-string=image.tag=${tag},vault.image=${registry}/vault:${tag}`,
      `--set=externalSecrets.allowUnconfined=${kind === 'namespaces'}`,
      '--wait',
      '--timeout=13m',
    );
    // The control plane restarts once, and has its etcd proxy from then on.
    await eventually(async () => {
      const programs = (await awake.programs()).map(({ program }) => program);
      expect(programs).toContain('etcd-proxy');
      expect(programs).toHaveLength(4);
    }, 180_000);
    await awake.untilStatus({ phase: 'Ready' });
  },
};

upgradeUnderLoad(site);

it("keeps the public Service, and passes the chart's test", async () => {
  expect(await publicService()).toEqual(serviceBefore);
  expect(await hosted.helm('test', 'ebbtide', '--logs')).toContain('STUN answers');
});

releasedClients(site);
