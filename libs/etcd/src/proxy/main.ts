// The etcd proxy runs in each control plane. The API server connects to it instead of to the shared etcd.
import { readFileSync, rmSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { EtcdProxy } from './proxy';
import { REAL_CLOCK } from './read-budget';
import { Upstream } from './upstream';

const FLAGS = ['socket', 'endpoint', 'ca-file', 'cert-file', 'key-file', 'bytes-per-second'] as const;

const { values } = parseArgs({
  options: Object.fromEntries(FLAGS.map((name) => [name, { type: 'string' }])),
});

function flag(name: (typeof FLAGS)[number]): string {
  const value = values[name];
  if (typeof value !== 'string') throw new Error(`--${name} is required.`);
  return value;
}

const [socket, endpoint] = [flag('socket'), flag('endpoint')];
const access = {
  endpoint,
  ca: readFileSync(flag('ca-file'), 'utf8'),
  cert: readFileSync(flag('cert-file'), 'utf8'),
  key: readFileSync(flag('key-file'), 'utf8'),
};
let lastFailure: string | undefined;
const upstream = new Upstream(access, ({ message }) => {
  if (message !== lastFailure)
    process.stderr.write(`The connection to etcd at ${endpoint} failed: ${message}\n`);
  lastFailure = message;
});

// A failure to log, as on a full disk, must not crash the proxy and cut the cluster off from etcd.
process.stderr.on('error', () => undefined);
// As PID 1 of a container, the process would otherwise ignore SIGTERM.
process.on('SIGTERM', () => process.exit(0));
// Keep the socket private, since anyone who can open it can read and write the cluster's data.
process.umask(0o077);
rmSync(socket, { force: true });
new EtcdProxy(upstream, Number(flag('bytes-per-second')), REAL_CLOCK).server.listen(socket);
