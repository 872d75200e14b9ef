// Sets the checkout up, and then runs a script under Node 24.
import { spawn } from 'node:child_process';
import { fail, ROOT, setUpCheckout } from './checkout.js';

const { node, env } = await setUpCheckout().catch(fail);
const child = spawn(node, process.argv.slice(2), { cwd: ROOT, env, stdio: 'inherit' });
// The script must get to stop what it started, so we outwait it.
for (const signal of /** @type {const} */ (['SIGINT', 'SIGTERM']))
  process.on(signal, () => child.kill(signal));
child.on('exit', (code) => process.exit(code ?? 1));
