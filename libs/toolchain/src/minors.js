import { compareVersions, minorOf, minorsOf } from './catalogue.js';
import { outputOf, versionIn } from './probe.js';
import { which } from './shell.js';
import { hasConda, usesOnlyReleases } from './sources.js';

/**
 * The Kubernetes minor version of a new stack: the newest in `EBB_KUBERNETES`, the newest that conda-forge has, the one on PATH, or
 * the newest in the catalogue.
 * @returns {string}
 */
export function defaultMinor() {
  const asked = process.env['EBB_KUBERNETES'];
  if (asked) return String(parseMinors(asked).at(-1));
  const minors = minorsOf();
  const local = usesOnlyReleases() ? undefined : (condaMinors().at(-1) ?? minorOnPath());
  return minors.find((minor) => minor === local) ?? String(minors.at(-1));
}

/**
 * @param {string} text such as `1.37` or `v1.35,v1.37`
 * @returns {string[]} the minor versions, oldest first, if the catalogue has them all
 */
export function parseMinors(text) {
  const minors = text.split(',').map((each) => each.trim().replace(/^v/, ''));
  for (const minor of minors) minorOf(minor);
  return minors.sort(compareVersions);
}

/**
 * The minor versions that an installation offers, oldest first: those that it needs, older ones that conda-forge
 * has, and all between them, since a cluster is upgraded one minor version at a time.
 * @param {string[]} needed
 */
export function minorsAround(needed) {
  const named = needed.flatMap(parseMinors).sort(compareVersions);
  const newest = String(named.at(-1));
  const oldest = String([...named, ...condaMinors()].sort(compareVersions)[0]);
  return minorsOf().filter(
    (minor) => compareVersions(oldest, minor) <= 0 && compareVersions(minor, newest) <= 0,
  );
}

function condaMinors() {
  return hasConda() ? minorsOf().filter((minor) => minorOf(minor).conda) : [];
}

function minorOnPath() {
  const server = which('kube-apiserver');
  return server && versionIn(outputOf(server, ['--version']))?.replace(/\.\d+$/, '');
}
