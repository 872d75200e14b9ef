import { spawn } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';

/** Where Debian puts programs. An ordinary user's PATH lacks the `sbin` folders. */
export const SYSTEM_FOLDERS = ['/usr/local/sbin', '/usr/local/bin', '/usr/sbin', '/usr/bin', '/sbin', '/bin'];

/** Outside any checkout, so that every clone shares it. */
export function cacheDir() {
  return resolve(
    process.env['EBB_CACHE_DIR'] ||
      join(process.env['XDG_CACHE_HOME'] || join(homedir(), '.cache'), 'ebbtide'),
  );
}

/**
 * Progress goes to standard error.
 * @param {string} message
 */
export function say(message) {
  process.stderr.write(`» ${message}\n`);
}

/**
 * @param {string} name
 * @param {string[]} [folders]
 * @returns {string | undefined}
 */
export function which(name, folders = (process.env['PATH'] ?? '').split(delimiter)) {
  return folders
    .filter(Boolean)
    .map((folder) => resolve(folder, name))
    .find(isProgram);
}

/** @param {string} path */
function isProgram(path) {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/**
 * Runs a program with its output on our standard error.
 * @param {string} program
 * @param {string[]} args
 * @param {import('node:child_process').SpawnOptions} [options]
 * @returns {Promise<void>}
 */
export function runVisibly(program, args, options = {}) {
  return new Promise((done, reject) => {
    spawn(program, args, { stdio: ['ignore', 2, 2], ...options })
      .on('error', (cause) => reject(new Error(`${program} can't be run: ${cause.message}`, { cause })))
      .on('exit', (code, signal) => {
        if (code === 0) done();
        else
          reject(new Error(`\`${[program, ...args].join(' ')}\` ended with ${signal ?? `status ${code}`}.`));
      });
  });
}

export function isRoot() {
  return process.getuid?.() === 0;
}

/**
 * Runs one command as root, through sudo if need be, and says why.
 * @param {string} why completes "Root is needed to …"
 * @param {string[]} command
 */
export function runAsRoot(why, [program = '', ...args]) {
  // In its own process group, so that a Ctrl-C does not leave it half done.
  if (isRoot()) return runVisibly(program, args, { detached: true });
  const sudo = which('sudo');
  if (!sudo)
    throw new Error(`Root is needed to ${why}, and there is no sudo. Install sudo, or run this as root.`);
  say(`Root is needed to ${why}`);
  return runVisibly(sudo, ['--', program, ...args]);
}
