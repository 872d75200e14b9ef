import { CATALOGUE, minorsOf } from '../../libs/toolchain/src/index.js';
import { code, page, table } from './markdown.js';

export function programsPage() {
  const { minors, programs } = CATALOGUE;
  const minorRows = minorsOf(CATALOGUE).map((minor) => {
    const { version = '', endOfLife = '', containerd = '', conda = 'None' } = minors[minor] ?? {};
    return [minor, version, endOfLife, containerd, conda];
  });
  const rows = Object.entries(programs).map(([name, { version, accepts, conda, url, image }]) => [
    name,
    version ?? 'By minor version',
    accepts ? `${accepts.from} or later${accepts.below ? `, before ${accepts.below}` : ''}` : '',
    code(conda),
    code(url),
    code(image),
  ]);
  return page('Outside programs', 'libs/toolchain/src/catalogue.json', [
    "[The catalogue](../../libs/toolchain/src/catalogue.json) holds the version, the maker's download and the checksum of each outside program. [Set-up](../guides/programs.md), the node bundles, the images and the chart all read it. [Verification](verification.md) says which of these versions have been run.",
    '## Kubernetes',
    table(
      ['Minor version', 'Release', 'End of life', 'containerd on its nodes', 'Release on conda-forge'],
      minorRows,
    ),
    '## Programs',
    'Released images and node bundles contain the version in the second column. A local stack also accepts the versions in the third column, from PATH or from a packager.',
    table(
      ['Program', 'Version', 'Also accepted', 'On conda-forge', "Maker's download", 'Image in the chart'],
      rows,
    ),
  ]);
}
