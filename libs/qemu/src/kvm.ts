import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { within } from '@ebbtide/concurrency';
import { assemble, QEMU } from './machine';
import type { Hypervisor } from './spec';

const LIMIT_S = 30;
/** The start of cloud-init's banner. The probe also prints it, for images that keep cloud-init off the console. */
const ALIVE = 'Cloud-init v.';

/**
 * Why guests can't run under KVM, or undefined if they can. Inside some VMs the device opens and a guest
 * then hangs, so this boots the image, with no network.
 */
export async function kvmFault(
  workDir: string,
  host: Omit<Hypervisor, 'accelerator'>,
): Promise<string | undefined> {
  if (!fs.existsSync('/dev/kvm')) return 'there is no /dev/kvm';
  const folder = join(workDir, '.probe');
  const id = randomBytes(6).toString('hex');
  const seed = {
    'meta-data': `instance-id: probe\n`,
    'network-config': 'config: disabled\n',
    'user-data': `#cloud-config\nbootcmd: ['echo ${ALIVE} > /dev/ttyS0']\n`,
  };
  fs.rmSync(folder, { recursive: true, force: true });
  fs.mkdirSync(workDir, { recursive: true });
  try {
    const machine = { id, cpus: 1, memoryMiB: 1_024, diskMiB: host.image.sizeMiB, seed };
    const args = await assemble(folder, machine, { ...host, accelerator: 'kvm' });
    return await bootFault(['unshare', '--net', QEMU, ...args], LIMIT_S);
  } finally {
    fs.rmSync(folder, { recursive: true, force: true });
  }
}

/** Runs a VM until cloud-init shows on its console. `timeout` ends it, even if this process is killed. */
export async function bootFault(command: string[], limitS: number): Promise<string | undefined> {
  const child = spawn('timeout', ['--kill-after=1', String(limitS), ...command], {
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let [printed, complaint] = ['', ''];
  child.stderr.on('data', (text: Buffer) => (complaint += text.toString()));
  const ended = new Promise<string>((resolve) => {
    child.on('error', ({ message }) => resolve(message));
    child.on('close', () => resolve(`a trial guest ended: ${complaint.trim() || 'QEMU gave no reason'}`));
  });
  const alive = new Promise<true>((resolve) =>
    child.stdout.on('data', (text: Buffer) => (printed += text.toString()).includes(ALIVE) && resolve(true)),
  );
  // Stop waiting just before `timeout` kills the VM, so that a hang is not reported as an exit.
  const outcome = await within(limitS * 1_000 - 200, Promise.race([alive, ended]));
  child.kill();
  await within(5_000, ended);
  return outcome === true ? undefined : (outcome ?? `a trial guest did not boot in ${limitS}s`);
}
