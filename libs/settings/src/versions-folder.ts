import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '@ebbtide/sdk';
import { minorsOf } from '@ebbtide/toolchain';
import * as is from './values';

/** The Kubernetes minor version whose programs can each be given in a setting of their own. */
export const MAIN_VERSION = '1.34';
export const CONTROL_PLANE_PROGRAMS = [
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
] as const;
export const NODE_BUNDLE_FILE = 'node-bundle.tgz';

export interface VersionsFolder {
  path: string;
  minors: string[];
}

export const versionsFolder: is.Parser<VersionsFolder> = (text) => {
  const path = is.path(text);
  const minors = knownMinors(entriesOf(path), 'a folder');
  for (const minor of minors)
    for (const name of [...CONTROL_PLANE_PROGRAMS, NODE_BUNDLE_FILE]) {
      try {
        (name === NODE_BUNDLE_FILE ? is.file : is.program)(join(path, minor, name));
      } catch (cause) {
        throw new Error(`is not complete: ${join(path, minor, name)} ${messageOf(cause)}`, { cause });
      }
    }
  return { path, minors };
};

/** Returns the paths of the node bundles in a folder, by Kubernetes minor version. */
export const bundlesFolder: is.Parser<Record<string, string>> = (text) => {
  const names = entriesOf(is.path(text)).flatMap((name) => /^(.*)\.tgz$/.exec(name)?.[1] ?? []);
  const minors = knownMinors(names, 'a bundle');
  return Object.fromEntries(minors.map((minor) => [minor, join(text, `${minor}.tgz`)]));
};

/** The names that start as a version does. Throws if there is none, or if the catalogue lacks one. */
function knownMinors(names: string[], what: string): string[] {
  const minors = names.filter((name) => /^v?\d/.test(name));
  const stray = minors.find((minor) => !minorsOf().includes(minor));
  if (stray || minors.length === 0)
    throw new Error(
      `must have ${what} for at least one of ${minorsOf().join(', ')}${stray ? `, and none for ${stray}` : ''}`,
    );
  return minors;
}

function entriesOf(path: string): string[] {
  try {
    return readdirSync(path);
  } catch (cause) {
    throw new Error('must be a folder that can be read', { cause });
  }
}
