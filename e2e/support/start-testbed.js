import { spawn } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { load } from 'js-yaml';

const ROOT = join(import.meta.dirname, '../..');
const example = (name) => load(readFileSync(join(ROOT, 'examples', name), 'utf8'));

/** Makes the one Helm installation that the scenarios share, unless `E2E_INSTALLED` describes one. */
export default async function startTestbed(_, { globals }) {
  globalThis.stopStack = () => undefined;
  if (process.env.E2E_INSTALLED) return;
  const dir = mkdtempSync(join(tmpdir(), 'ebbtide-hosted-'));
  const values = {
    admission: 'vouched',
    auditPolicy: example('audit-policy.yaml'),
  };
  const args = [dir, JSON.stringify(values), ...(globals.RELEASED ? ['released'] : [])];
  const child = spawn(process.execPath, [join(ROOT, 'dist/testbed/main.js'), ...args], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = new Promise((resolve) => child.on('close', resolve));
  globalThis.stopStack = async () => {
    child.kill('SIGINT');
    const code = await exited;
    if (code !== 0) throw new Error(`The hosting cluster in ${dir} ended with status ${code}.`);
    rmSync(dir, { recursive: true, force: true });
  };
  for (const signal of ['SIGINT', 'SIGTERM'])
    process.on(signal, () => globalThis.stopStack().finally(() => process.exit(130)));

  process.env.E2E_INSTALLED = await new Promise((resolve, reject) => {
    createInterface(child.stdout).once('line', resolve);
    exited.then(() => reject(new Error(`The chart was not installed. The logs are in ${dir}.`)));
  });
}
