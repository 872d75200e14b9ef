// Runs as root in mount and network namespaces of its own. Guests' disks are on a small file system, which is filled
// while they write.
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { pollUntil } from '@ebbtide/concurrency';
import { run } from '@ebbtide/processes';
import { createDisk, Vm } from '@ebbtide/qemu';
import { createBridge, parseCloudConfig, Sandbox } from '@ebbtide/sandbox';
import { loopMount } from '../support/loop-mount';

process.env['PATH'] = '/usr/sbin:/usr/bin:/sbin:/bin';
const DISK_MIB = 64;
const work = process.argv[2]!;
const host = join(work, 'host');
const newId = () => randomBytes(6).toString('hex');
const sh = (script: string, ...args: string[]) => run('sh', ['-ec', script, 'sh', ...args]);
const succeeds = (action: Promise<unknown>) => action.then(() => true).catch(() => false);

/** Takes all the room that there is, including any that a guest has given back. */
const fillHost = () => sh('sync -f "$1"; cat /dev/zero >>"$1/filler" || sync -f "$1"', host);
const freeHost = () => sh('rm "$1/filler"; sync -f "$1"', host);

/** Whether a file that is written on a full host can be read back from the disk. */
async function sandboxKeepsWrites(reserved: boolean) {
  const sandbox = new Sandbox(host, newId());
  try {
    if (reserved) await sandbox.reserveDisk(DISK_MIB);
    await sandbox.boot({
      ...{ cpus: 1, memoryMiB: 256, diskMiB: DISK_MIB },
      cloudConfig: parseCloudConfig('#cloud-config\nruncmd: [touch /booted]\n'),
      network: { bridge: 'guests', address: '10.213.0.2', egress: false },
    });
    const { pid } = sandbox.running()!;
    const root = `/proc/${fs.readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').trim()}/root`;
    if (!(await pollUntil(() => fs.existsSync(`${root}/booted`), { timeoutMs: 60_000, intervalMs: 20 })))
      throw new Error(`The guest did not boot: ${sandbox.console()}`);
    // Deleting a file must not give its blocks back to the host.
    await sh('head -c 48M /dev/zero >"$1/file"; sync -f "$1"; rm "$1/file"; sync -f "$1"', root);
    await fillHost();
    const data = join(work, 'data');
    fs.writeFileSync(data, randomBytes(48 * 2 ** 20));
    await sh('cp "$1" "$2/file"', data, root);
    return await succeeds(sh('dd if="$2/file" iflag=direct bs=1M status=none | cmp - "$1"', data, root));
  } finally {
    await sandbox.end();
    await freeHost();
  }
}

/** Whether every byte of a VM's disk can be written on a full host. */
async function vmKeepsWrites(reserved: boolean) {
  const vm = new Vm(host, newId());
  const [image, disk] = [join(work, 'image'), join(host, 'disk.qcow2')];
  fs.writeFileSync(image, randomBytes(2 ** 20));
  if (reserved) await vm.reserveDisk(DISK_MIB);
  const reservation = reserved ? join(host, vm.id, 'reserved-disk') : undefined;
  await createDisk(disk, { path: image, format: 'raw', sizeMiB: 1 }, DISK_MIB, reservation);
  await fillHost();
  const commands = [`write -P 7 1 ${DISK_MIB * 2 ** 20 - 1}`, 'flush', `read -P 7 1M ${DISK_MIB - 1}M`];
  const kept = await succeeds(
    run('qemu-io', [...commands.flatMap((command) => ['-c', command]), disk]).then(() =>
      run('qemu-img', ['check', disk]),
    ),
  );
  fs.rmSync(disk);
  await freeHost();
  return kept;
}

async function tooLargeLeavesNothing() {
  const sandbox = new Sandbox(host, newId());
  const refusal = await sandbox.reserveDisk(1_024).catch((error: Error) => error.message);
  return { refusal, files: fs.readdirSync(join(host, sandbox.id)) };
}

fs.mkdirSync(host);
await run('mke2fs', ['-q', '-t', 'ext4', '-b', '4096', '-m', '0', `${host}.image`, '100M']);
await run('sh', loopMount(`${host}.image`, host));
await createBridge('guests', '10.213.0.1');
const outcome = {
  sandbox: { reserved: await sandboxKeepsWrites(true), sparse: await sandboxKeepsWrites(false) },
  vm: { reserved: await vmKeepsWrites(true), sparse: await vmKeepsWrites(false) },
  tooLarge: await tooLargeLeavesNothing(),
};
process.stdout.write(JSON.stringify(outcome));
process.exit(0);
