import { expect, it } from '@jest/globals';
import { KubernetesRuntime } from './kubernetes-runtime';
import { PROGRAM_NAMES } from './runtime';

const build = { version: '1.33', ca: 0, trustsNextCa: false };
const forEach = (value: unknown): any => Object.fromEntries(PROGRAM_NAMES.map((name) => [name, value]));

it('applies a Deployment of four containers, and adopts it with its build', async () => {
  const deployments: any[] = [];
  const informerOf = (objects: any[]) => ({
    index: () => () => objects,
    observe: (each: any) => objects.push(each),
  });
  const hosting: any = {
    cluster: () => ({ metadata: { namespace: 'n', name: 'c', uid: 'u' }, spec: { id: 'id' } }),
    watch: ({ kind }: { kind: string }) => informerOf(kind === 'Deployment' ? deployments : []),
    api: { apply: (_: unknown, object: object) => object },
  };
  const pods = { spec: {}, resources: {}, images: { '1.33': forEach('kube') }, volumes: { image: 'own' } };
  const runtime = () => new KubernetesRuntime({ pods } as never, hosting, { now: () => 7 } as never);
  const description = {
    build,
    storageLimit: 1,
    files: {},
    programs: forEach(['$(A)']),
    env: forEach({ A: 'b' }),
  };
  await runtime().start('id', () => Promise.resolve(description));

  const { metadata, spec } = deployments[0].spec.template;
  const common = { args: ['$$(A)'], env: [{ name: 'A', value: 'b' }] };
  const stock = (name: string) => ({ ...common, name, image: 'kube', command: [name] });
  expect(metadata.annotations).toEqual({ 'ebbtide.dev/build': JSON.stringify(build) });
  expect(spec).toMatchObject({
    initContainers: [
      { ...common, name: 'etcd-proxy', image: 'own', command: ['node'] },
      { ...stock('kube-apiserver'), startupProbe: { httpGet: { port: 6443, path: '/readyz' } } },
    ],
    containers: [stock('kube-controller-manager'), stock('kube-scheduler')],
  });
  expect(runtime().instance('id')).toMatchObject({ id: '/', address: undefined, startedAt: 7, build });
});
