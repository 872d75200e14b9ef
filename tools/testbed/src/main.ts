// Takes a folder, values as JSON, and optionally the word `released`, which installs the latest release.
// Prints how to reach the installation, and keeps it until it is interrupted.
import { once } from 'node:events';
import { interruption } from '@ebbtide/processes';
import { messageOf } from '@ebbtide/sdk';
import type { Values } from './installation';
import { withTestbed } from './testbed';

const [folder = '', values = '{}', what] = process.argv.slice(2);
const signal = interruption();
await withTestbed(
  { folder, values: JSON.parse(values) as Values, released: what === 'released', signal },
  async (installed) => {
    process.stdout.write(`${JSON.stringify(installed)}\n`);
    const keepAlive = setInterval(() => undefined, 2 ** 30);
    if (!signal.aborted) await once(signal, 'abort');
    clearInterval(keepAlive);
  },
).catch((error: unknown) => {
  process.stderr.write(`error: ${messageOf(error)}\n`);
  process.exitCode = 1;
});
