// Runs as root. It boots the VM that a file describes, and prints its console once that shows a text, or the VM ends.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pollUntil } from '@ebbtide/concurrency';
import { inspectImage, makeCacheDisk, qemuVersion, Vm, type VmSpec } from '@ebbtide/qemu';
import { SYSTEM_PATH } from '@ebbtide/sandbox';

export interface VmOrder {
  guestsDir: string;
  id: string;
  image: string;
  /** The VM gets its `images` folder as `/var/cache/provider/images`. */
  cacheDir: string;
  spec: VmSpec;
  until: string;
  timeoutMs: number;
}

process.env['PATH'] = SYSTEM_PATH;
const [folder, file] = process.argv.slice(2) as [string, string];
const { guestsDir, id, image, cacheDir, spec, until, timeoutMs }: VmOrder = JSON.parse(
  readFileSync(file, 'utf8'),
);
const vm = new Vm(guestsDir, id);
await vm.boot(
  { ...spec, cacheDisk: await makeCacheDisk(cacheDir, folder) },
  { image: await inspectImage(image), accelerator: 'tcg', version: await qemuVersion() },
);
const printed = () => readFileSync(join(guestsDir, id, 'console.log'), 'utf8');
await pollUntil(() => printed().includes(until) || !vm.running(), { timeoutMs, intervalMs: 500 });
process.stdout.write(JSON.stringify(printed()));
