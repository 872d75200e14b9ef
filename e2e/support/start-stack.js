import { spawn } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { defaultMinor, minorsOf } from '@ebbtide/toolchain';

/** Starts a DNS server that answers every query with NXDOMAIN, so that no test's host name leaves this machine. */
async function startEmptyDns() {
  const socket = createSocket('udp4').on('message', (query, { port, address }) => {
    const [id, flags, rest] = [query.subarray(0, 2), Buffer.from([0x81, 0x83]), query.subarray(4)];
    socket.send([id, flags, rest], port, address);
  });
  await once(socket.bind(0, '127.0.0.1').unref(), 'listening');
  return `127.0.0.1:${socket.address().port}`;
}

/** Starts the one stack that the scenarios share. It runs in the foreground, so it goes down with the test run. */
export default async function startStack() {
  const dir = mkdtempSync(join(tmpdir(), 'ebbtide-e2e-'));
  const args = ['local', 'up', '--dir', dir, '--no-egress', '--bidders', '2'];
  // Some scenarios upgrade a cluster from the oldest version.
  args.push('--kubernetes', `${minorsOf()[0]},${defaultMinor()}`);
  // The grace leaves a kubelet, which reports every ten seconds, time to come back after an outage.
  const env = {
    // Without the real ESO, the installer is tested with a program that fails.
    EBBTIDE_EXTERNAL_SECRETS: '/bin/false',
    EBBTIDE_ESO_BUNDLE: join(import.meta.dirname, '../fixtures/eso-crds.yaml'),
    // Some scenarios wait until a held request is refused.
    EBBTIDE_REQUEST_HOLD: '2m',
    ...process.env,
    EBBTIDE_AUDIT_POLICY: join(import.meta.dirname, '../../examples/audit-policy.yaml'),
    EBBTIDE_ADMISSION: 'vouched',
    EBBTIDE_DNS_SERVERS: await startEmptyDns(),
    // Many control planes start, and less collecting is most of what can be saved.
    EBBTIDE_APISERVER_GOGC: '400',
    EBBTIDE_AUTHORIZATION_REFRESH: '8s',
    EBBTIDE_NODE_LOSS_GRACE: '40s',
    EBBTIDE_MARKET_RELEASE_TIMEOUT: '5s',
    EBBTIDE_SCALE_PODS_PER_NODE: '100',
  };
  const child = spawn(join(import.meta.dirname, '../../bin/ebb'), args, {
    env,
    stdio: ['ignore', 'inherit', 'pipe'],
  });
  const exited = new Promise((resolve) => child.on('close', resolve));
  globalThis.stopStack = async () => {
    child.kill('SIGINT');
    const code = await exited;
    if (code !== 0) throw new Error(`The stack in ${dir} ended with status ${code}.`);
    rmSync(dir, { recursive: true, force: true });
  };
  for (const signal of ['SIGINT', 'SIGTERM'])
    process.on(signal, () => globalThis.stopStack().finally(() => process.exit(130)));

  await new Promise((resolve, reject) => {
    let said = '';
    child.stderr
      .setEncoding('utf8')
      .on('data', (text) => (said += text).includes('Ctrl-C takes the stack down') && resolve());
    exited.then(() => reject(new Error(`The stack did not start:\n${said}`)));
  });
  process.env.E2E_STACK_DIR = dir;
}
