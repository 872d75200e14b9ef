// Runs the checks and tests, and closes with one line that counts them. `--long` runs the long tests in their
// place, and `--all` after them.
import { spawn } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import {
  ensureKubernetes,
  ensureSqlite,
  ensureStackPrograms,
  ensureTestTools,
} from '../libs/toolchain/src/index.js';
import { fail, ROOT } from './checkout.js';
import { startHostCheck } from './host/check.js';

const totals = { passed: 0, failed: 0, skipped: 0 };
/** @type {string[]} */
const failures = [];
const env = { ...process.env, NX_DAEMON: 'false', NX_NO_CLOUD: 'true' };
let interrupted = false;
/** @type {Set<import('node:child_process').ChildProcess>} */
const running = new Set();

/** The end-to-end tests of accounts, clusters and the console take as long as the checks and all other tests. */
const FIRST_LANE = '**/e2e/{accounts,clusters,console}/*.test.ts';

const [scope, ...surplus] = process.argv.slice(2);
if (surplus.length > 0 || ![undefined, '--long', '--all'].includes(scope))
  fail('npm test takes only --long or --all.');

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
  count(folder, ok);
}

/**
 * Adds the jest reports in a folder to the totals, and removes the folder.
 * @param {string} folder
 * @param {boolean} ok whether the stage succeeded
 */
function count(folder, ok) {
  const reports = fs
    .globSync('*.json', { cwd: folder })
    .map((file) => JSON.parse(fs.readFileSync(join(folder, file), 'utf8')));
  const sum = (/** @type {string} */ field) => reports.reduce((total, report) => total + report[field], 0);
  fs.rmSync(folder, { recursive: true, force: true });
  failures.push(...reports.flatMap(({ testResults }) => testResults.flatMap(failuresOf)));
  totals.passed += sum('numPassedTests');
  totals.skipped += sum('numPendingTests');
  // A check, or a suite that could not even run, has no failed test, and must still count.
  totals.failed += Math.max(ok ? 0 : 1, sum('numFailedTests'));
}

/**
 * The failures of one test file, each with the start of its message.
 * @param {{name: string, status: string, message: string, assertionResults: {fullName: string, failureMessages: string[]}[]}} file
 */
function failuresOf({ name, status, message, assertionResults }) {
  const startOf = (/** @type {string} */ text) =>
    stripVTControlCharacters(text).replace(/\s+/g, ' ').slice(0, 500);
  const failed = assertionResults.flatMap(({ fullName, failureMessages: [first] }) =>
    first === undefined ? [] : `${fullName}\n  ${startOf(first)}`,
  );
  if (failed.length === 0 && status === 'failed') failed.push(startOf(message));
  return failed.map((text) => `FAILED ${relative(ROOT, name)}: ${text}\n`);
}

await ensureStackPrograms()
  .then(() => ensureKubernetes())
  .then(ensureTestTools)
  .then(() => ensureSqlite(ROOT))
  .catch(fail);
const checkHost = await startHostCheck().catch(fail);
for (const signal of /** @type {const} */ (['SIGINT', 'SIGTERM'])) {
  process.on(signal, () => {
    interrupted = true;
    for (const child of running) child.kill(signal);
  });
}

// nx runs only what a change has affected, and replays the rest from its cache.
const checks = [
  'run-many',
  '--targets=lint,typecheck,test,check-format,check-openapi,check-surface',
  '--parallel=2',
  '--output-style=static',
];
const e2e = ['--config=e2e/jest.config.js', '--runInBand'];
const matching = (/** @type {string[]} */ ...globs) => globs.map((glob) => `--testMatch=${glob}`);
const SHORT = '!**/*.long.test.ts';

async function secondLane() {
  const reports = join(ROOT, '.nx/test-reports');
  fs.rmSync(reports, { recursive: true, force: true });
  count(reports, await stage('Checks and unit tests', ['node_modules/.bin/nx', ...checks]));
  await tests('End-to-end tests, second lane', [
    ...e2e,
    ...matching('**/*.test.ts', SHORT, `!${FIRST_LANE}`),
  ]);
}

if (scope !== '--long') {
  await Promise.all([
    tests('End-to-end tests, first lane', [...e2e, ...matching(FIRST_LANE, SHORT)]),
    secondLane(),
  ]);
  // Alone, since it keeps both cores busy.
  await tests('End-to-end tests of the chart, in a hosting cluster', [
    '--config=e2e/hosted/jest.config.js',
    '--runInBand',
  ]);
}
// The long tests mostly wait for time-outs, so two shards run at once, each on a stack of its own.
if (scope) {
  await Promise.all(
    ['1/2', '2/2'].map((shard) =>
      tests(`Long tests, shard ${shard}`, [...e2e, ...matching('**/*.long.test.ts'), `--shard=${shard}`]),
    ),
  );
  await tests('Long tests of the chart, in a hosting cluster', [
    '--config=e2e/hosted/jest.long.config.js',
    '--runInBand',
  ]);
}

const host = await checkHost();
totals[host.passed ? 'passed' : 'failed']++;
process.stdout.write(`\n== The host\n${host.report}`);

// Repeated here, since the lanes' output is mixed, and often only the end of it is kept.
process.stdout.write(`\n${failures.join('')}`);
process.stdout.write(`${totals.passed} passed, ${totals.failed} failed, ${totals.skipped} skipped\n`);
process.exitCode = totals.failed > 0 ? 1 : 0;
