import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LOOPBACK, readRecord, StackNetwork } from '@ebbtide/local-stack';
import { isListening } from '@ebbtide/sockets';
import { ensurePackages } from '@ebbtide/toolchain';
import type { Rig } from '../control-plane/rig';
import { until } from '../until';
import { withCompanion } from '../volumes/companion';

const RUN = '"$0" -p "$1" -c nginx.conf -e stderr & echo started; read -r _; kill $!; wait';

/** Does the work beside one nginx process, which keeps its connections to the upstream open and sets the headers that we set. */
export async function withNginx<T>(
  rig: Rig,
  upstream: { host: string; port: number },
  work: (port: number) => Promise<T>,
): Promise<T> {
  // The package is unpacked into the cache, so no service is installed or started.
  const { nginx = '' } = await ensurePackages([
    { source: 'debian', name: 'nginx', programs: ['nginx'], cachedOnly: true },
  ]);
  // The gateway leases control planes' ports from the start of this range.
  const port = Number(new StackNetwork(readRecord(rig.stack).block).controlPlanePorts.split('-')[1]);
  const folder = rig.stack.run('nginx');
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (each) => `${each}_temp_path ${each};`,
  );
  mkdirSync(folder);
  writeFileSync(
    join(folder, 'nginx.conf'),
    `daemon off; master_process off; pid nginx.pid; events {}
http {
  access_log off; keepalive_requests 1000000; ${temporary.join(' ')}
  upstream pod { server ${upstream.host}:${upstream.port}; keepalive 64; keepalive_requests 1000000; }
  server {
    listen ${LOOPBACK}:${port};
    location / {
      proxy_pass http://pod;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_set_header Host $host;
      proxy_set_header X-Real-IP $remote_addr;
      proxy_set_header X-Forwarded-For $remote_addr;
      proxy_set_header X-Forwarded-Host $http_host;
      proxy_set_header X-Forwarded-Proto $scheme;
      proxy_set_header X-Forwarded-Port $server_port;
    }
  }
}`,
  );
  return withCompanion('nginx', ['/bin/sh', '-c', RUN, nginx, folder], async () => {
    await until('nginx to listen', () => isListening({ host: LOOPBACK, port }), rig.signal);
    return work(port);
  });
}
