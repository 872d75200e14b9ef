import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { isAbsolute } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { thisPlatform } from './catalogue.js';

/** @import { Release } from './catalogue.js' */

const MAX_BYTES = 2 ** 30;
/** A transfer fails if it can't connect, or gets next to nothing, for this long. */
const STALL_SECONDS = '60';

/**
 * Where a release is fetched from: its maker, or `EBB_MIRROR`, which has it under the maker's host and path.
 * @param {Release} release
 */
export function sourceOf({ url }) {
  const mirror = process.env['EBB_MIRROR'];
  if (!mirror) return url;
  const base = isAbsolute(mirror) ? pathToFileURL(mirror).href : mirror;
  if (mirror.length > 1_024 || !(isAbsolute(mirror) || /^https?:\/\/[^\s@?#/][^\s@?#]*$/.test(mirror)))
    throw new Error(
      "EBB_MIRROR must be a folder's absolute path, or an HTTP or HTTPS URL with no password or query, of at most 1024 characters.",
    );
  return `${base.replace(/\/+$/, '')}/${mirrorPath(url)}`;
}

/** @param {string} url */
export function mirrorPath(url) {
  return url.replace(/^https?:\/\//, '');
}

/**
 * Writes a release to a file, and fails unless it has the catalogue's checksum. It uses curl, since Node 20's own
 * client ignores the proxy variables.
 * @param {string} curl
 * @param {Release} release
 * @param {string} file
 */
export async function download(curl, release, file) {
  const { name, version, url, checksum } = release;
  if (!checksum)
    throw new Error(
      `The catalogue has no checksum of ${name} ${version} for ${thisPlatform()}, so it was not downloaded. Add one in a file that EBB_CATALOGUE names.`,
    );
  const source = sourceOf(release);
  const failure = (/** @type {string} */ reason) =>
    new Error(
      `${name} ${version} could not be fetched from ${source}: ${reason}. Nothing of it was kept. Try again, or save ${url} as FOLDER/${mirrorPath(url)} and set EBB_MIRROR to that folder or to a server that has it.`,
    );
  await promisify(execFile)(curl, [
    ...['--fail', '--silent', '--show-error', '--location', '--globoff', '--netrc-optional', '--retry', '2'],
    ...['--proto-redir', '=http,https', '--max-filesize', String(MAX_BYTES)],
    ...['--connect-timeout', STALL_SECONDS, '--speed-time', STALL_SECONDS, '--speed-limit', '1024'],
    ...['--output', file, '--url', source],
  ]).catch((error) => {
    const [, said = error.message] =
      [...String(error.stderr).matchAll(/^curl: \(\d+\) (.*?)\.?$/gm)].at(-1) ?? [];
    throw failure(said);
  });
  const found = await checksumOf(file, checksum.slice(0, checksum.indexOf(':')));
  if (found !== checksum) throw failure(`its checksum is ${found}, and the catalogue has ${checksum}`);
}

/**
 * @param {string} file
 * @param {string} algorithm
 */
export async function checksumOf(file, algorithm) {
  const hash = createHash(algorithm);
  for await (const chunk of createReadStream(file, { highWaterMark: 2 ** 20 })) hash.update(chunk);
  return `${algorithm}:${hash.digest('hex')}`;
}
