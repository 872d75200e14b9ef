// Runs every check and test, and closes with one line that counts them.
import { spawn } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  ensureOlderKubernetes,
  ensureSqlite,
  ensureStackPrograms,
  ensureTestTools,
} from '../libs/toolchain/src/index.js';
import { fail, ROOT } from './checkout.js';

const totals = { passed: 0, failed: 0, skipped: 0 };
const env = { ...process.env, NX_DAEMON: 'false', NX_NO_CLOUD: 'true' };
let interrupted = false;
/** @type {Set<import('node:child_process').ChildProcess>} */
const running = new Set();

/** These spend most of their time waiting for graces and time-outs, so they run beside the rest. */
const PATIENT = [
  'bidder',
  'bookkeeping',
  'expiry',
  'gateway',
  'guest',
  'isolation',
  'market-faults',
  'leases',
  'nat',
  'node-loss',
  'restarts',
  'scaling',
  'strangers',
].map((name) => `e2e/${name}.test.ts`);

/**
 * @param {string} title
 * @param {string[]} args for Node
 * @returns {Promise<boolean>} whether it succeeded
 */
function stage(title, args) {
  if (interrupted) return Promise.resolve(false);
  process.stdout.write(`\n== ${title}\n`);
  const child = spawn(process.execPath, args, { cwd: ROOT, env, stdio: ['ignore', 'inherit', 'inherit'] });
  running.add(child);
  return new Promise((resolve) => child.on('exit', (code) => resolve(code === 0)));
}

/**
 * @param {string} title
 * @param {string[]} args for jest
 */
async function tests(title, args) {
  const folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-test-'));
  const report = join(folder, 'report.json');
  const node = [
    '--experimental-vm-modules',
    '--disable-warning=ExperimentalWarning',
    'node_modules/jest/bin/jest.js',
  ];
  const ok = await stage(title, [...node, ...args, '--json', `--outputFile=${report}`]);
  const result = fs.existsSync(report) ? JSON.parse(fs.readFileSync(report, 'utf8')) : {};
  fs.rmSync(folder, { recursive: true });
  totals.passed += result.numPassedTests ?? 0;
  totals.skipped += result.numPendingTests ?? 0;
  // A suite that could not even run has no failed test, and must still count.
  totals.failed += Math.max(ok ? 0 : 1, result.numFailedTests ?? 0);
}

await ensureStackPrograms()
  .then(ensureOlderKubernetes)
  .then(ensureTestTools)
  .then(() => ensureSqlite(ROOT))
  .catch(fail);
for (const signal of /** @type {const} */ (['SIGINT', 'SIGTERM'])) {
  process.on(signal, () => {
    interrupted = true;
    for (const child of running) child.kill(signal);
  });
}

// Through nx, or eslint would skip the rule on module boundaries.
const checks = [
  'run-many',
  '--projects=ebbtide',
  '--targets=check-lint,check-types,check-format,check-openapi',
  '--parallel=2',
  '--output-style=static',
];
const e2e = ['--config=jest.e2e.config.js', '--runInBand'];
const busy = fs.globSync('e2e/*.test.ts', { cwd: ROOT }).filter((file) => !PATIENT.includes(file));

async function allButPatient() {
  if (!(await stage('Lint, types and format', ['node_modules/.bin/nx', ...checks]))) totals.failed++;
  await tests('Unit tests', []);
  await tests('End-to-end tests that keep the cores busy', [...e2e, ...busy]);
  await tests('End-to-end tests of the chart, in a hosting cluster', [
    '--config=jest.hosted.config.js',
    '--runInBand',
  ]);
}
await Promise.all([tests('End-to-end tests that wait', [...e2e, ...PATIENT]), allButPatient()]);

process.stdout.write(`\n${totals.passed} passed, ${totals.failed} failed, ${totals.skipped} skipped\n`);
process.exitCode = totals.failed > 0 ? 1 : 0;
