import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { cacheDir, which } from './shell.js';

/** @import { Package } from './packages.js' */

export function findConda() {
  return ['micromamba', 'mamba', 'conda'].map((name) => which(name)).find(Boolean);
}

/** The cache counts too, so that a shell without conda on its PATH gets the same programs as one with it. */
export function hasConda() {
  return Boolean(findConda()) || existsSync(join(cacheDir(), 'conda'));
}

/** Whether every program of the catalogue must be its maker's release, whatever else this machine has. */
export function usesOnlyReleases() {
  const choice = process.env['EBB_PROGRAMS'] || 'auto';
  if (choice !== 'auto' && choice !== 'releases') throw new Error('EBB_PROGRAMS must be auto or releases.');
  return choice === 'releases';
}

/**
 * Where a package may come from, in the order of preference.
 * @param {Package} pkg
 * @returns {{onPath: boolean, cached: Package[], installable: Package[]}}
 */
export function choicesFor(pkg) {
  const { release, version } = pkg;
  if (!release) return { onPath: !pkg.cachedOnly, cached: [pkg], installable: [pkg] };
  /** @type {Package} */
  const makers = {
    ...pkg,
    source: 'maker',
    name: `${release.name} ${release.version}`,
    version: version && { ...version, exactly: release.version },
  };
  if (usesOnlyReleases()) return { onPath: false, cached: [makers], installable: [makers] };
  if (pkg.source === 'maker') return { onPath: true, cached: [makers], installable: [makers] };
  const hasInstaller = findConda() && (pkg.source === 'conda' || which('apt-get'));
  return { onPath: true, cached: [pkg, makers], installable: hasInstaller ? [pkg, makers] : [makers] };
}
