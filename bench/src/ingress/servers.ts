import type { PodSpec } from 'kubernetes-types/core/v1';

export const POD_PORT = 8_080;

const container = { name: 'app', image: 'ebbtide.local/busybox:1', resources: { requests: { cpu: '100m' } } };

/** It has the image and the requests of the `first-pod` benchmark's pod, and serves a file from its volume or its /tmp. */
export function fileServer(hasVolume: boolean): PodSpec {
  const script = `trap exit TERM; mkdir -p /tmp/www; cd /tmp/www
[ -f index.html ] || printf ok >index.html
httpd -f -p ${POD_PORT} & wait`;
  const volumes = hasVolume ? [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] : [];
  const volumeMounts = volumes.map(({ name }) => ({ name, mountPath: '/tmp/www' }));
  return { containers: [{ ...container, command: ['sh', '-c', script], volumeMounts }], volumes };
}

/** BusyBox's server forks for each request, and would be the bottleneck. This pod borrows the Node of its guest's bundle. */
export function nodeServer(): PodSpec {
  const code = `process.on('SIGTERM', () => process.exit());
require('node:http').createServer((_, response) => response.end('ok')).listen(${POD_PORT});`;
  const script = `for node in /opt/ebbtide/*/bin/node /var/cache/provider/sha256/*/bin/node; do
  [ ! -x $node ] || exec $node --eval "$0"
done`;
  const volumeMounts = [{ name: 'guest', mountPath: '/guest', readOnly: true }];
  return {
    containers: [{ ...container, command: ['chroot', '/guest', 'sh', '-c', script, code], volumeMounts }],
    volumes: [{ name: 'guest', hostPath: { path: '/' } }],
  };
}
