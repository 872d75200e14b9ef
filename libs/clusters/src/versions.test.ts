import { minorOf } from '@ebbtide/toolchain';
import { expect, it } from '@jest/globals';
import { Versions } from './versions';

const versionsWith = (settings: any) => new Versions(settings);

it('gives a new cluster the newest version that has both images and a node bundle', () => {
  const versions = versionsWith({
    runtime: 'kubernetes',
    pods: { images: { '1.36': {}, '1.34': {}, '1.37': {} } },
    nodeBundles: { '1.34': 'a', '1.35': 'b', '1.36': 'c' },
  });
  expect([versions.offered(), versions.newest()]).toEqual([['1.34', '1.36'], '1.36']);
});

it('finds 1.34 in its own setting or in the folder, beside later versions', () => {
  const kubeVersionsDir = { path: '/versions', minors: ['1.35'] };
  const named = versionsWith({ nodeBundle: '/own.tgz', kubeVersionsDir });
  expect([named.newest(), named.bundleOf('1.34')]).toEqual(['1.35', '/own.tgz']);
  expect(versionsWith({ kubeVersionsDir: { ...kubeVersionsDir, minors: ['1.34'] } }).bundleOf('1.34')).toBe(
    '/versions/1.34/node-bundle.tgz',
  );
});

it("reports a version as ended from the start of the catalogue's day", () => {
  const end = Date.parse(`${minorOf('1.35').endOfLife}T00:00:00Z`);
  const endedAt = (now: number) =>
    versionsWith({})
      .reports(now)
      .findLast(({ ended }) => ended)?.version;
  expect([endedAt(end - 1), endedAt(end)]).toEqual(['1.34', '1.35']);
});
