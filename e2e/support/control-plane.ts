import { commandLines } from '@ebbtide/processes';
import { homeNamespace } from '@ebbtide/sdk';
import type { TestCluster } from './cluster';

/** The processes of a cluster's control plane, whoever knows of them. */
export function processesOf({ id }: { id: string }) {
  return [...commandLines()]
    .filter(([, args]) => args.some((arg) => arg.includes(`/control-planes/${id}/`)))
    .map(([pid, [path, ...args]]) => ({
      pid,
      program: args.some((arg) => arg.endsWith('/etcd-proxy/main.js'))
        ? 'etcd-proxy'
        : path!.split('/').at(-1)!,
    }));
}

/** What is left of a cluster in the runtime and in the hosting cluster. */
export async function remainsOf(cluster: TestCluster) {
  const { stack, id } = cluster;
  const secrets = await stack.hosting('get', 'secrets', '-n', homeNamespace(stack.account), '-o', 'name');
  return [
    ...(await cluster.programs()).map(({ program }) => program),
    ...secrets.split('\n').filter((name) => name.includes(id)),
    ...(await stack.placesOf(id)),
  ];
}

/** The cluster's keys in the hosting cluster, with a way to put others in their place. */
export async function keysOf({ stack, id }: TestCluster) {
  const { metadata, data } = await stack.hostingJson(
    'secret',
    '-n',
    homeNamespace(stack.account),
    `cluster-${id}-keys`,
  );
  const { namespace, name, labels, annotations } = metadata;
  const recode = (fields: object, from: BufferEncoding, to: BufferEncoding) =>
    Object.fromEntries(
      Object.entries(fields).map(([key, text]) => [key, Buffer.from(text, from).toString(to)]),
    );
  const keys = recode(data, 'base64', 'utf8');
  return {
    keys,
    remove: () => stack.hosting('delete', 'secret', '-n', namespace, name),
    replace: (changes = {}) =>
      stack.applyToHosting({
        apiVersion: 'v1',
        kind: 'Secret',
        metadata: { namespace, name, labels, annotations },
        data: recode({ ...keys, ...changes }, 'utf8', 'base64'),
      }),
  };
}
