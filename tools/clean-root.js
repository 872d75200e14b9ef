// Checks that Node and apt-get are all that a fresh machine needs: it runs `npm start -- --once` on a new Debian 13
// root with no conda. The makers' downloads come from a mirror on loopback, or with `--makers` from the makers.
import * as fs from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { isRoot, say } from '../libs/toolchain/src/index.js';
import { copyCheckout, makeRoot, runInRoot } from './clean-root/debian-root.js';
import { packMirror, serveMirror } from './clean-root/mirror.js';

const DEMO = ['npm', 'start', '--', '--once', '--no-egress'];

const { values } = parseArgs({ options: { makers: { type: 'boolean' } } });
if (!isRoot()) throw new Error('This test makes a root file system, so run it as root.');
// /tmp may be too small, and may forbid device files.
const folder = fs.mkdtempSync('/var/tmp/ebbtide-clean-root-');
const [root, packed] = [join(folder, 'root'), join(folder, 'mirror')];
say(`Making a Debian 13 root in ${root}. It is kept if the test fails`);
await makeRoot(root);
copyCheckout(root);
if (values.makers) {
  await runInRoot(root, {}, DEMO);
} else {
  say("Packing this machine's programs as their makers do");
  fs.writeFileSync(join(root, 'catalogue.json'), JSON.stringify(await packMirror(packed)));
  const mirror = await serveMirror(packed);
  await runInRoot(root, { EBB_MIRROR: mirror.url, EBB_CATALOGUE: '/catalogue.json' }, DEMO).finally(
    mirror.close,
  );
  if (!mirror.isAllServed()) throw new Error('Set-up took a program from somewhere other than the mirror.');
}
fs.rmSync(folder, { recursive: true });
say('The demonstration passed on a clean Debian 13 root');
