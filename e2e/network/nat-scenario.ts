// Runs as root in a network namespace that the test made, where nothing exists but its own listeners. It
// boots a guest that has NAT, and prints who called the stand-in for the outside, and with what news.
import { randomBytes } from 'node:crypto';
import { createServer } from 'node:http';
import { run } from '@ebbtide/processes';
import { createBridge, parseCloudConfig, Sandbox } from '@ebbtide/sandbox';
import { listen } from '@ebbtide/sockets';

const OUTSIDE = '198.51.100.7';
const BRIDGE = '10.213.0.1';
process.env['PATH'] = '/usr/sbin:/usr/bin:/sbin:/bin';
await run('ip', ['-batch', '-'], { input: `link set lo up\naddress add ${OUTSIDE}/32 dev lo\n` });
await createBridge('guests', BRIDGE);

const called = Promise.withResolvers<object>();
const server = createServer((request, response) => {
  response.end();
  if (request.url !== '/')
    called.resolve({
      at: request.socket.localAddress,
      from: request.socket.remoteAddress,
      news: request.url,
    });
});
await listen(server, { host: '0.0.0.0', port: 8080 });
setTimeout(() => called.resolve({ news: 'none' }), 60_000);

// 10.0.2.2 is where this kind of NAT would offer its host's loopback interface.
const userData = `#cloud-config
runcmd:
  - curl -s -m 5 http://10.0.2.2:8080/ && loopback=open || loopback=closed
  - curl -s -m 5 http://${OUTSIDE}:8080/loopback-$loopback
`;
const sandbox = new Sandbox(process.argv[2]!, randomBytes(6).toString('hex'));
try {
  const network = { bridge: 'guests', address: '10.213.0.2', egress: true };
  await sandbox.boot({
    cpus: 1,
    memoryMiB: 256,
    diskMiB: 256,
    cloudConfig: parseCloudConfig(userData),
    network,
  });
  process.stdout.write(JSON.stringify(await called.promise));
} finally {
  await sandbox.end();
}
process.exit(0);
