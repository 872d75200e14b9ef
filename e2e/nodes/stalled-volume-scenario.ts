// Runs as root in mount and network namespaces of its own. A loop device's file is served by a frozen nbdfuse, as that
// of a volume whose server is down, while a sandbox guest boots.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pollUntil } from '@ebbtide/concurrency';
import { run } from '@ebbtide/processes';
import { createBridge, parseCloudConfig, Sandbox } from '@ebbtide/sandbox';

process.env['PATH'] = '/usr/sbin:/usr/bin:/sbin:/bin';
/** Longer than the kernel keeps the attributes of a FUSE file. */
const ATTRIBUTES_MS = 1_500;
const work = process.argv[2]!;
const [image, file, pidFile] = ['image', 'file', 'pid'].map((name) => join(work, name)) as [
  string,
  string,
  string,
];

await createBridge('guests', '10.213.0.1');
await run('truncate', ['--size=8M', image]);
fs.writeFileSync(file, '');
const fuse = spawn('nbdfuse', [
  `--pidfile=${pidFile}`,
  file,
  '--socket-activation',
  'qemu-nbd',
  '-fraw',
  image,
]);
process.on('exit', () => fuse.kill('SIGKILL'));
if (!(await pollUntil(() => fs.existsSync(pidFile), { timeoutMs: 30_000 })))
  throw new Error('nbdfuse did not start.');
const device = (await run('losetup', ['--find', '--show', file])).trim();
// While it is open, it stays attached, and the kernel frees it however this process ends.
const held = fs.openSync(device, 'r');
await run('losetup', ['--detach', device]);
fuse.kill('SIGSTOP');
await sleep(ATTRIBUTES_MS);

let deviceAnswered = false;
const asking = run('losetup', ['--associated', image]).then(() => (deviceAnswered = true));
const sandbox = new Sandbox(work, randomBytes(6).toString('hex'));
const booting = sandbox.boot({
  ...{ cpus: 1, memoryMiB: 256, diskMiB: 64 },
  cloudConfig: parseCloudConfig('#cloud-config\nruncmd: [echo has-booted]\n'),
  network: { bridge: 'guests', address: '10.213.0.2', egress: false },
});
const booted = await pollUntil(() => sandbox.console().includes('has-booted'), {
  timeoutMs: 60_000,
  intervalMs: 50,
});
console.log(JSON.stringify({ booted, deviceAnswered }));

fuse.kill('SIGCONT');
await Promise.allSettled([asking, booting]);
await sandbox.end();
fs.closeSync(held);
await run('umount', ['--lazy', file]);
fuse.kill();
