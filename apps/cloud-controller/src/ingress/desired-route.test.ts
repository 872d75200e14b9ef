import { INGRESS_LIMITS, routeSpec } from '@ebbtide/sdk';
import { describe, expect, it } from '@jest/globals';
import type { ServiceSpec } from 'kubernetes-types/core/v1';
import type { IngressBackend, IngressSpec } from 'kubernetes-types/networking/v1';
import { addConflicts } from './conflicts';
import { desiredRouteOf, type ServiceLookup } from './desired-route';

const SERVICES: Record<string, ServiceSpec> = {
  'shop/web': {
    ports: [
      { name: 'udp', port: 80, protocol: 'UDP' },
      { name: 'http', port: 80 },
      { name: 'grpc', port: 81, appProtocol: 'kubernetes.io/h2c' },
    ],
  },
  'shop/sticky': { ports: [{ port: 80 }], sessionAffinity: 'ClientIP' },
  'shop/outside': { type: 'ExternalName', ports: [{ port: 80 }] },
  'other/private': { ports: [{ port: 80 }] },
};
const backends = (port: number) => [{ address: '10.244.1.2', port }];
const lookup: ServiceLookup = {
  get: (namespace, name) => SERVICES[`${namespace}/${name}`] && { spec: SERVICES[`${namespace}/${name}`] },
  backendsOf: (_, { port }) => backends(port),
};

const to = (name: string, port: number | string = 80): IngressBackend => ({
  service: { name, port: typeof port === 'number' ? { number: port } : { name: port } },
});
const at = (path: string | undefined, backend = to('web'), pathType = 'Prefix') => ({
  path,
  pathType,
  backend,
});
const on = (host: string | undefined, ...paths: ReturnType<typeof at>[]) => ({
  rules: [{ host, http: { paths } }],
});

function routeOf(spec: IngressSpec, name = 'web', annotations = {}) {
  const metadata = { namespace: 'shop', name, annotations, creationTimestamp: '2030-01-01T00:00:00Z' };
  const route = desiredRouteOf({ metadata, spec }, lookup);
  // A Route that the hosting cluster refused would hold back the cluster's other Routes.
  routeSpec.omit({ cluster: true, hostname: true }).parse(route.spec);
  return route;
}

it('translates rules and the default backend, and lists each backend once', () => {
  const { rules } = on('a.test', at('/'), at('/rpc', to('web', 'grpc'), 'Exact'), at('/b'));
  const { spec, problems } = routeOf({ rules: [...rules, { host: 'b.test' }], defaultBackend: to('sticky') });
  expect(problems).toEqual([]);
  expect(spec).toEqual({
    ingress: { namespace: 'shop', name: 'web', createdAt: '2030-01-01T00:00:00Z' },
    rules: [
      { host: 'a.test', path: '/', service: 0 },
      { host: 'a.test', path: '/rpc', exact: true, service: 1 },
      { host: 'a.test', path: '/b', service: 0 },
      { host: 'b.test' },
    ],
    defaultService: 2,
    services: [
      { name: 'web:80', backends: backends(80) },
      { name: 'web:grpc', backends: backends(81), http2: true },
      { name: 'sticky:80', backends: backends(80), sticky: true },
    ],
  });
});

it.each([
  [undefined, 'ImplementationSpecific', '/'],
  ['/*', 'ImplementationSpecific', '/'],
  ['/admin/*', 'ImplementationSpecific', '/admin/'],
  ['/admin/*', 'Prefix', '/admin/*'],
])('reads the path %s of the type %s as the prefix %s', (path, type, expected) => {
  expect(routeOf(on(undefined, at(path, to('web'), type))).spec.rules).toEqual([
    { path: expected, service: 0 },
  ]);
});

it.each([
  [to('private'), 'Service private does not exist in namespace shop.'],
  [to('web', 82), 'Service web has no TCP port 82.'],
  [to('web', 'udp'), 'Service web has no TCP port udp.'],
  [to('outside'), 'ExternalName'],
  [{ resource: { kind: 'Bucket', name: 'files' } }, 'Bucket/files is not a Service'],
])('reports the backend %j once, and keeps its paths and the other rules', (backend, why) => {
  const { spec, problems } = routeOf(on('a.test', at('/a', backend), at('/b', backend), at('/')));
  expect(problems).toEqual([{ reason: 'BackendNotFound', message: expect.stringContaining(why) }]);
  expect(spec.rules.map(({ service }) => spec.services[service!]!.backends)).toEqual([
    undefined,
    undefined,
    backends(80),
  ]);
  expect(spec.closed).toBeUndefined();
});

it.each([
  [
    'paths',
    INGRESS_LIMITS.rules,
    (count: number) => Array.from({ length: count }, (_, index) => at(`/${index}`)),
  ],
  [
    'backends',
    INGRESS_LIMITS.services,
    (count: number) => Array.from({ length: count }, (_, index) => at('/', to(`s${index}`))),
  ],
  ['characters', INGRESS_LIMITS.pathLength, (count: number) => [at('/'.padEnd(count, 'a'))]],
])('closes a route that has too many %s', (what, limit, pathsOf) => {
  expect(routeOf(on('a.test', ...pathsOf(limit))).spec.closed).toBeUndefined();
  const { spec, problems } = routeOf(on('a.test', ...pathsOf(limit + 1)));
  expect(spec.closed).toBe(true);
  expect(problems[0]).toEqual({
    reason: 'RouteClosed',
    message: expect.stringMatching(`${limit} .*${what}`),
  });
});

it('keeps the rules of a closed route, so that their requests reach no other', () => {
  const { spec } = routeOf(on('a.test', at('/admin')), 'web', { 'a.test/auth': 'on' });
  expect(spec).toMatchObject({ closed: true, rules: [{ host: 'a.test', path: '/admin' }] });
});

describe('two Ingresses', () => {
  const withDefault = (host: string, path: string) => ({ ...on(host, at(path)), defaultBackend: to('web') });

  it.each([
    ['the same prefix', on('a.test', at('/a/')), on('a.test', at('/a'), at('/a')), 'the path /a on a.test'],
    [
      'a default backend each',
      withDefault('a.test', '/a'),
      withDefault('a.test', '/b'),
      'a default backend for a.test',
    ],
    ['nested prefixes', on('a.test', at('/a')), on('a.test', at('/a/b')), undefined],
    [
      'a prefix and an exact path',
      on('a.test', at('/a')),
      on('a.test', at('/a', to('web'), 'Exact')),
      undefined,
    ],
    ['different hosts', withDefault('a.test', '/'), withDefault('*.test', '/'), undefined],
    ['no host', on(undefined, at('/')), on(undefined, at('/')), undefined],
  ])('with %s', (_, older, newer, what) => {
    const routes = [routeOf(older, 'older'), routeOf(newer, 'newer')];
    addConflicts(routes);
    const message = `The older Ingress shop/older also has ${what}, and gets its requests.`;
    expect(routes.map(({ problems }) => problems)).toEqual([
      [],
      what ? [{ reason: 'Conflict', message }] : [],
    ]);
  });
});

it.each([
  [{}, [undefined, undefined, undefined]],
  [{ 'ebbtide.dev/source-ranges': '192.0.2.0/24' }, [undefined, true, undefined]],
  [{ 'nginx.ingress.kubernetes.io/use-regex': 'true' }, [undefined, true, true]],
])("matches another controller's paths loosely only where %j restricts them", (annotations, loose) => {
  const paths = [at('/a'), at('/b', to('web'), 'ImplementationSpecific'), at('/c/(.*)')];
  const metadata = { namespace: 'shop', annotations };
  expect(
    desiredRouteOf({ metadata, spec: on('a.test', ...paths) }, lookup).spec.rules.map((rule) => rule.loose),
  ).toEqual(loose);
});
