import {
  INGRESS_LIMITS,
  type Backend,
  type RouteRule,
  type RouteService,
  type RouteSpec,
} from '@ebbtide/sdk';
import type { Service, ServicePort } from 'kubernetes-types/core/v1';
import type { Ingress, IngressBackend } from 'kubernetes-types/networking/v1';
import { policyOf } from './annotations';

/** Something to tell the tenant about an Ingress. It becomes a Warning Event. */
export interface Problem {
  reason: string;
  message: string;
}

export interface ServiceLookup {
  get(namespace: string, name: string): Service | undefined;
  backendsOf(service: Service, port: ServicePort): Backend[];
}

export interface DesiredRoute {
  spec: Omit<RouteSpec, 'cluster' | 'hostname'>;
  problems: Problem[];
}

const HTTP2_PROTOCOLS = ['kubernetes.io/h2c', 'h2c', 'http2', 'grpc'];

/** Translates one Ingress. A fault in it affects only its own rules. */
export function desiredRouteOf({ metadata = {}, spec = {} }: Ingress, lookup: ServiceLookup): DesiredRoute {
  const { namespace = '', name = '', creationTimestamp: createdAt = '' } = metadata;
  const { reasonsToClose, http2, ...policy } = policyOf(metadata.annotations);
  const problems: Problem[] = [];
  const services: RouteService[] = [];
  const indexOf = (backend: IngressBackend): number | undefined => {
    const key = nameOf(backend);
    const known = services.findIndex((each) => each.name === key);
    if (known >= 0) return known;
    if (services.length === INGRESS_LIMITS.services)
      return void reasonsToClose.push(
        `An Ingress can have at most ${INGRESS_LIMITS.services} different backends.`,
      );
    const found = serviceOf(backend, namespace, http2, lookup);
    if (typeof found === 'string')
      problems.push({ reason: 'BackendNotFound', message: `${found} Its requests get a 503.` });
    return services.push({ name: key, ...(typeof found !== 'string' && found) }) - 1;
  };

  // What a restricted rule does not match can fall to another Ingress's open rule, so it must match all that it was meant to.
  const isClosed = reasonsToClose.length > 0;
  const isLoose = (path: string | undefined, pathType: string): boolean =>
    (pathType === 'ImplementationSpecific' && (isClosed || policy.sourceRanges !== undefined)) ||
    (isClosed && /[$(*+?[\\{|]/.test(path ?? ''));
  const rules = (spec.rules ?? []).flatMap(({ host, http }): RouteRule[] =>
    http?.paths.length
      ? http.paths.map(({ path, pathType, backend }) => ({
          host,
          // The controllers of several clouds write a prefix as /api/*.
          path: (pathType === 'ImplementationSpecific' ? path?.replace(/\/\*$/, '/') : path) || '/',
          exact: pathType === 'Exact' || undefined,
          loose: isLoose(path, pathType) || undefined,
          service: indexOf(backend),
        }))
      : [{ host }],
  );
  const kept = rules
    .filter(({ path = '' }) => path.length <= INGRESS_LIMITS.pathLength)
    .slice(0, INGRESS_LIMITS.rules);
  if (kept.length < rules.length)
    reasonsToClose.push(
      `An Ingress can have at most ${INGRESS_LIMITS.rules} paths, each of at most ${INGRESS_LIMITS.pathLength} characters.`,
    );
  const defaultService = spec.defaultBackend && indexOf(spec.defaultBackend);
  const closing = [...new Set(reasonsToClose)].map((why) => ({
    reason: 'RouteClosed',
    message: `Its requests are refused. ${why}`,
  }));
  return {
    spec: {
      ingress: { namespace, name, createdAt },
      rules: kept,
      defaultService,
      services,
      closed: closing.length > 0 || undefined,
      ...policy,
    },
    problems: [...closing, ...problems],
  };
}

/** The names of the Services that an Ingress refers to. */
export function serviceNamesOf({ spec }: Ingress): string[] {
  const backends = (spec?.rules ?? []).flatMap(({ http }) => http?.paths.map(({ backend }) => backend) ?? []);
  return [spec?.defaultBackend, ...backends].flatMap((backend) => backend?.service?.name ?? []);
}

function nameOf({ service, resource }: IngressBackend): string {
  return service
    ? `${service.name}:${service.port?.name ?? service.port?.number ?? ''}`
    : `${resource?.kind ?? ''}/${resource?.name ?? ''}`.slice(0, 128);
}

/** Returns why the backend can't be used, if it can't. */
function serviceOf(
  backend: IngressBackend,
  namespace: string,
  http2: boolean,
  lookup: ServiceLookup,
): Omit<RouteService, 'name'> | string {
  if (!backend.service)
    return `The backend ${nameOf(backend)} is not a Service, and only Services are supported.`;
  const { name, port: wanted = {} } = backend.service;
  const service = lookup.get(namespace, name);
  if (!service) return `Service ${name} does not exist in namespace ${namespace}.`;
  if (service.spec?.type === 'ExternalName')
    return `Service ${name} has the type ExternalName, which is not supported.`;
  const port = service.spec?.ports?.find(
    (each) =>
      (each.protocol ?? 'TCP') === 'TCP' &&
      (wanted.name ? each.name === wanted.name : each.port === wanted.number),
  );
  if (!port) return `Service ${name} has no TCP port ${wanted.name ?? wanted.number ?? ''}.`;
  return {
    backends: lookup.backendsOf(service, port),
    http2: http2 || HTTP2_PROTOCOLS.includes(port.appProtocol ?? '') || undefined,
    sticky: service.spec?.sessionAffinity === 'ClientIP' || undefined,
  };
}
