import { deployment, pod } from './cluster';

// Guests have only busybox, so a pod that needs more borrows the Node of its guest's bundle.
const RUN = `for node in /opt/ebbtide/*/bin/node /var/cache/provider/sha256/*/bin/node; do
  [ ! -x $node ] || exec $node --input-type=module --eval "$0"
done`;

function running(code: string, { cpu = '100m', spec = {}, container = {} }: Parameters<typeof pod>[1] = {}) {
  return {
    cpu,
    spec: { volumes: [{ name: 'guest', hostPath: { path: '/' } }], ...spec },
    container: {
      command: [
        'sh',
        '-c',
        'exec chroot /guest sh -c "$0" "$1"',
        RUN,
        `process.on('SIGTERM', () => process.exit());\n${code}`,
      ],
      volumeMounts: [{ name: 'guest', mountPath: '/guest', readOnly: true }],
      ...container,
    },
  };
}

/** A Deployment whose pods run an ES module. They see the guest's files, its `/etc/resolv.conf` too. */
export function nodeDeployment(
  name: string,
  replicas: number,
  code: string,
  options?: Parameters<typeof pod>[1],
) {
  return deployment(name, replicas, running(code, options));
}

export function service(name: string, app: string, ports: object[], spec = {}, annotations = {}) {
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name, annotations },
    spec: { selector: { app }, ports, ...spec },
  };
}
