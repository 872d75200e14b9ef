import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { debianImagePath } from '@ebbtide/qemu';
import { CATALOG } from '@ebbtide/settings';
import { ensureQemu, runAsRoot } from '@ebbtide/toolchain';
import { helperCommand } from './folder';

export type DriverName = 'sandbox' | 'qemu';

/** Longer timeouts, since an emulated VM takes minutes to boot and to reboot. The user's own settings override them. */
export const VM_GRACES = {
  [CATALOG.bootTimeoutMs.variable]: '15m',
  [CATALOG.joinGraceMs.variable]: '5m',
  [CATALOG.lossGraceMs.variable]: '5m',
};

/** Installs QEMU and builds the guest image before the stack starts, since that can exceed a bidder's start-up timeout. */
export async function prepareVms(): Promise<void> {
  await ensureQemu();
  const image = debianImagePath();
  if (fs.existsSync(image)) return;
  fs.mkdirSync(dirname(image), { recursive: true });
  await runAsRoot("make the guests' image", helperCommand('vm-image', image));
}
