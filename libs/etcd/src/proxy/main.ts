// The etcd proxy runs in each control plane. The API server connects to it instead of to the shared etcd.
// As the only program of ours beside the API server in both runtimes, it also frees memory when that is idle.
import { readFileSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { compactHeap } from '@ebbtide/processes';
import { GoHeap } from './go-heap';
import { IdleShrinker, SAMPLE_MS } from './idle-shrinker';
import { EtcdProxy } from './proxy';
import { REAL_CLOCK } from './read-budget';
import { Upstream } from './upstream';

const FLAGS = [
  'socket',
  'endpoint',
  'ca-file',
  'cert-file',
  'key-file',
  'bytes-per-second',
  'debug-socket',
] as const;

const { values } = parseArgs({
  options: Object.fromEntries(FLAGS.map((name) => [name, { type: 'string' }])),
});

function flag(name: (typeof FLAGS)[number]): string {
  const value = values[name];
  if (typeof value !== 'string') throw new Error(`--${name} is required.`);
  return value;
}

/** Logs each failure that differs from the one before it. */
function failureLog(subject: string): (error: Error) => void {
  let last: string | undefined;
  return ({ message }) => {
    if (message !== last) process.stderr.write(`${subject} failed: ${message}\n`);
    last = message;
  };
}

const [socket, endpoint] = [flag('socket'), flag('endpoint')];
const access = {
  endpoint,
  ca: readFileSync(flag('ca-file'), 'utf8'),
  cert: readFileSync(flag('cert-file'), 'utf8'),
  key: readFileSync(flag('key-file'), 'utf8'),
};
const upstream = new Upstream(access, failureLog(`The connection to etcd at ${endpoint}`));
const heap = new GoHeap(flag('debug-socket'));

// A failure to log, as on a full disk, must not crash the proxy and cut the cluster off from etcd.
process.stderr.on('error', () => undefined);
// As PID 1 of a container, the process would otherwise ignore SIGTERM.
process.on('SIGTERM', () => process.exit(0));
// Keep the socket private, since anyone who can open it can read and write the cluster's data.
process.umask(0o077);
rmSync(socket, { force: true });
new EtcdProxy(upstream, Number(flag('bytes-per-second')), REAL_CLOCK).server.listen(socket);

const shrinker = new IdleShrinker();
const logFailure = failureLog("Freeing the API server's idle memory");
async function shrinkIfIdle(): Promise<void> {
  if (!shrinker.isDue(await heap.stats())) return;
  await heap.shrink();
  compactHeap();
}
for (;;) await sleep(SAMPLE_MS).then(shrinkIfIdle).catch(logFailure);
