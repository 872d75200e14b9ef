import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { KUBERNETES_VERSIONS, messageOf } from '@ebbtide/sdk';
import * as is from './values';

/** The Kubernetes minor version whose programs each have their own setting. */
export const MAIN_VERSION = '1.34';
export const CONTROL_PLANE_PROGRAMS = [
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
] as const;
export const NODE_BUNDLE_FILE = 'node-bundle.tgz';

const OTHERS: string[] = KUBERNETES_VERSIONS.filter((version) => version !== MAIN_VERSION);

export interface VersionsFolder {
  path: string;
  minors: string[];
}

export const versionsFolder: is.Parser<VersionsFolder> = (text) => {
  const path = is.path(text);
  const minors = entriesOf(path).filter((name) => /^v?\d/.test(name));
  const stray = minors.find((minor) => !OTHERS.includes(minor));
  if (stray || minors.length === 0)
    throw new Error(`must have a folder for ${OTHERS.join(' or ')}${stray ? `, and none for ${stray}` : ''}`);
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
  const entries = entriesOf(is.path(text));
  const minors = KUBERNETES_VERSIONS.filter((minor) => entries.includes(`${minor}.tgz`));
  if (!minors.includes(MAIN_VERSION)) throw new Error(`must be a folder that has ${MAIN_VERSION}.tgz`);
  return Object.fromEntries(minors.map((minor) => [minor, join(text, `${minor}.tgz`)]));
};

function entriesOf(path: string): string[] {
  try {
    return readdirSync(path);
  } catch (cause) {
    throw new Error('must be a folder that can be read', { cause });
  }
}
