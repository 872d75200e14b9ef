import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { ensureImageTools, runVisibly } from '../../libs/toolchain/src/index.js';
import { ROOT } from '../checkout.js';

/** No mount and no process outlasts a command that runs in these. */
const NAMESPACES = ['--mount', '--pid', '--fork', '--kill-child', '--mount-proc'];

/** `chroot` would not do: the kernel refuses a user namespace, which the stack's sandboxes need, inside one. */
const ENTER = `set -eu
root=$1; shift
mount --bind "$root" "$root"
cd "$root"
mount -t proc proc proc
mount --rbind /dev dev
mount --rbind /sys sys
mount -t tmpfs tmpfs run
pivot_root . mnt
umount --lazy /mnt
cd /ebbtide
# The first process of a PID namespace must reap orphans, which a shell does while it waits.
env -i "$@" & wait $!`;

/**
 * Makes a Debian 13 that has only apt, mount, and Debian's Node and npm.
 * @param {string} root
 */
export async function makeRoot(root) {
  await ensureImageTools();
  const flags = ['--quiet', '--mode=root', '--variant=apt', '--include=mount,nodejs,npm'];
  await runVisibly('unshare', [...NAMESPACES, 'mmdebstrap', ...flags, 'trixie', root]);
  fs.copyFileSync('/etc/hosts', join(root, 'etc/hosts'));
}

/**
 * Puts in `/ebbtide` what a fresh clone would have, with any changes that are not yet committed.
 * @param {string} root
 */
export function copyCheckout(root) {
  const args = ['ls-files', '-z', '--cached', '--others', '--exclude-standard'];
  for (const file of execFileSync('git', args, { cwd: ROOT, encoding: 'utf8' }).split('\0'))
    if (file && fs.existsSync(join(ROOT, file))) fs.cpSync(join(ROOT, file), join(root, 'ebbtide', file));
}

/**
 * Runs a command in the root's `/ebbtide`. It shares this machine's network, and reaches npm's packages as it does.
 * @param {string} root
 * @param {Record<string, string>} variables
 * @param {string[]} command
 */
export function runInRoot(root, variables, command) {
  const certificates = process.env['NODE_EXTRA_CA_CERTS'];
  const inside = '/usr/local/share/extra-ca.pem';
  if (certificates) {
    fs.mkdirSync(dirname(join(root, inside)), { recursive: true });
    fs.copyFileSync(certificates, join(root, inside));
  }
  const env = {
    PATH: '/usr/sbin:/usr/bin',
    HOME: '/root',
    npm_config_registry: execFileSync('npm', ['config', 'get', 'registry'], { encoding: 'utf8' }).trim(),
    ...(certificates && { NODE_EXTRA_CA_CERTS: inside }),
    ...variables,
  };
  const assignments = Object.entries(env).map((pair) => pair.join('='));
  return runVisibly('unshare', [
    ...NAMESPACES,
    'sh',
    '-c',
    ENTER,
    'sh',
    root,
    ...assignments,
    ...command,
  ]).catch(() => {
    throw new Error(`\`${command.join(' ')}\` failed in ${root}, for the reason above.`);
  });
}
