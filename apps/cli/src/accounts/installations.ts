import { homedir } from 'node:os';
import { join } from 'node:path';
import { readState, writeState } from '@ebbtide/files';

/** One sign-in to one gateway. */
export interface Installation {
  url: string;
  /** As PEM. */
  ca?: string;
  account: string;
  handle?: string;
  token: string;
}

export interface Installations {
  current?: string;
  all: ({ name: string } & Installation)[];
}

export const INSTALLATION_PATTERN = /^[A-Za-z0-9[][-A-Za-z0-9._:\]]{0,258}$/;

function installationsFile(env = process.env): string {
  return (
    env['EBB_CONFIG'] ||
    join(env['XDG_CONFIG_HOME'] || join(homedir(), '.config'), 'ebbtide/installations.json')
  );
}

export function readInstallations(env = process.env): Installations {
  const file = installationsFile(env);
  const stored = readState<Installations>(file) ?? { all: [] };
  const isWhole = (each: Partial<Installations['all'][number]> | null): boolean =>
    [each?.name, each?.url, each?.account, each?.token].every((field) => typeof field === 'string');
  if (Array.isArray(stored.all) && stored.all.every(isWhole)) return stored;
  throw new Error(`${file} is damaged: it is not a list of sign-ins. Delete it, and run \`ebb login\`.`);
}

export function writeInstallations(installations: Installations): void {
  writeState(installationsFile(), installations);
}

export function named({ all }: Installations, name: string): Installations['all'][number] {
  const found = all.find((each) => each.name === name);
  if (found) return found;
  const known =
    all.length > 0 ? `There are: ${all.map((each) => each.name).join(', ')}.` : '`ebb login` adds one.';
  throw new Error(`You are signed in to no installation ${name}. ${known}`);
}
