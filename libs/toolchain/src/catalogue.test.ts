import { describe, expect, test } from '@jest/globals';
import { CATALOGUE } from './catalogue-file.js';
import { imageOf, minorOf, minorsOf, releaseOf, type ProgramName } from './catalogue.js';
import { objectionTo } from './probe.js';

describe('the catalogue', () => {
  const releases = (platform: string) =>
    Object.entries(CATALOGUE.programs).flatMap(([name, { version }]) => {
      const ofMinors = Object.values(CATALOGUE.minors).map((minor) =>
        name === 'kubernetes' ? minor.version : minor.containerd,
      );
      return (version ? [version] : ofMinors).map((version) =>
        releaseOf(name as ProgramName, { version, platform }),
      );
    });

  test.each(['linux-amd64', 'linux-arm64'])(
    'has an HTTPS download and a checksum of each release for %s',
    (platform) => {
      for (const release of releases(platform))
        expect(release).toMatchObject({
          url: expect.stringMatching(/^https:\/\/[^{}]+$/),
          checksum: expect.stringMatching(/^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$/),
        });
    },
  );

  test('has no gap between its minors, so that every cluster can be upgraded to the newest', () => {
    const numbers = minorsOf().map((minor) => Number(minor.split('.')[1]));
    expect(numbers).toEqual(numbers.map((_, index) => (numbers[0] ?? 0) + index));
    for (const minor of minorsOf()) {
      expect(minorOf(minor).version.startsWith(`${minor}.`)).toBe(true);
      expect(minorOf(minor).endOfLife).toMatch(/^\d{4}-\d\d-\d\d$/);
    }
  });

  test("accepts no containerd that drops a container's last output or ignores an image's pin", () => {
    const wanted = { args: [], accepts: CATALOGUE.programs.containerd.accepts };
    const versions = ['1.6.20~ds1', '1.7.2', '1.7.9', '1.7.24~ds1', '2.0.11'];
    expect(versions.filter((version) => !objectionTo(wanted, version))).toEqual(['1.7.24~ds1', '2.0.11']);
  });

  test("tags an image with its program's version", () => {
    expect(imageOf('etcd').split(':')[1]).toBe(`v${releaseOf('etcd').version}`);
  });

  test.each(['1.99', 'constructor', ''])('names the unknown minor %j, and those that it has', (minor) => {
    expect(() => minorOf(minor)).toThrow(`no Kubernetes "${minor}". It has ${minorsOf().join(', ')}.`);
  });
});
