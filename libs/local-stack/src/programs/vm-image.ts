// Makes the guests' default image, which needs root, in the cache of the stack's user.
import { chownSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { ensureDebianImage } from '@ebbtide/qemu';
import { SYSTEM_FOLDERS } from '@ebbtide/toolchain';

process.env['PATH'] = SYSTEM_FOLDERS.join(':');
const [path = ''] = process.argv.slice(2);
try {
  await ensureDebianImage(path);
  const { uid, gid } = statSync(dirname(path));
  chownSync(path, uid, gid);
} catch (error) {
  process.stderr.write(`${(error as Error).message}\n`);
  process.exit(1);
}
