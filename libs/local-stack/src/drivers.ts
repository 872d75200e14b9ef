import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { debianImagePath } from '@ebbtide/qemu';
import { CATALOG } from '@ebbtide/settings';
import { ensureQemu, runAsRoot } from '@ebbtide/toolchain';
import { builtProgram } from './folder';

export type DriverName = 'sandbox' | 'qemu';

/** An emulated VM takes minutes to boot and to reboot. The user's own settings come before these. */
export const VM_GRACES = {
  [CATALOG.bootTimeoutMs.variable]: '15m',
  [CATALOG.joinGraceMs.variable]: '5m',
  [CATALOG.lossGraceMs.variable]: '5m',
};

/** Before the stack starts, since it can take longer than a bidder may to come up. */
export async function prepareVms(): Promise<void> {
  await ensureQemu();
  const image = debianImagePath();
  if (fs.existsSync(image)) return;
  fs.mkdirSync(dirname(image), { recursive: true });
  await runAsRoot("make the guests' image", [
    process.execPath,
    builtProgram('local-stack', 'vm-image'),
    image,
  ]);
}
