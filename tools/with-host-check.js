// Runs a script under this Node, and fails if it fails or leaves the host changed.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fail } from './checkout.js';
import { startHostCheck } from './host/check.js';

const checkHost = await startHostCheck().catch(fail);
const child = spawn(process.execPath, process.argv.slice(2), { stdio: 'inherit' });
for (const signal of /** @type {const} */ (['SIGINT', 'SIGTERM']))
  process.on(signal, () => child.kill(signal));
const [code] = await once(child, 'exit');
const { passed, report } = await checkHost();
process.stdout.write(report);
process.exitCode = code === 0 ? Number(!passed) : (code ?? 1);
