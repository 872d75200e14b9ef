import * as fs from 'node:fs';
import { join } from 'node:path';
import { download, sourceOf } from './download.js';
import { CA_CERTIFICATES, CURL, UNZIP } from './packages.js';
import { runVisibly, which } from './shell.js';

/** @import { Package, PackedRelease } from './packages.js' */

/**
 * What must be installed before a release can be fetched and unpacked.
 * @param {PackedRelease} release
 * @returns {Package[]}
 */
export function toolsFor(release) {
  return [
    CURL,
    ...(sourceOf(release).startsWith('https:') && which('apt-get') ? [CA_CERTIFICATES] : []),
    ...(release.url.endsWith('.zip') ? [UNZIP] : []),
  ];
}

/**
 * Nothing is unpacked or made executable until the download has matched its checksum.
 * @param {PackedRelease} release
 * @param {string} prefix
 * @param {Record<string, string>} tools the paths of the programs of `toolsFor`
 */
export async function unpackRelease(release, prefix, { curl = '', unzip = '' }) {
  const { name, url, folder, members = [] } = release;
  const file = join(prefix, '.download');
  fs.mkdirSync(prefix, { recursive: true });
  await download(curl, release, file);
  if (folder === undefined) {
    fs.chmodSync(file, 0o755);
    return fs.renameSync(file, join(prefix, name));
  }
  const wanted = members.map((member) => `${folder}/${member}`);
  if (url.endsWith('.zip')) await runVisibly(unzip, ['-q', file, '-d', prefix]);
  else await runVisibly('tar', ['--no-same-owner', '-xzf', file, '-C', prefix, ...wanted]);
  fs.rmSync(file);
}
