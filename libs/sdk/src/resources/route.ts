import * as z from 'zod';
import { clusterRef, did, name, time } from './fields';
import type { Resource } from './kind';
import { loadBalancerSpec } from './load-balancer';

export const INGRESS_LIMITS = {
  ingressesPerCluster: 100,
  hostsPerCluster: 50,
  rules: 256,
  services: 32,
  pathLength: 1_024,
  sourceRanges: 64,
  noWakePaths: 32,
} as const;

const path = z.string().max(INGRESS_LIMITS.pathLength);
const { backends } = loadBalancerSpec.shape.ports.element.shape;
const serviceIndex = z.int().min(0);

const service = z.object({
  name: z.string().describe('The Service and its port, as `name:port`.'),
  backends: backends.optional().describe('Absent if the Service or the port does not exist.'),
  http2: z.boolean().optional().describe('If true, its pods are called with cleartext HTTP/2.'),
  sticky: z.boolean().optional().describe('If true, a client address always reaches the same backend.'),
});

const rule = z.object({
  host: z.string().optional(),
  path: path.optional().describe('Absent for a rule that has only a host.'),
  exact: z.boolean().optional().describe('If true, the path must match exactly, and not as a prefix.'),
  loose: z
    .boolean()
    .optional()
    .describe(
      'If true, the path may have been written for another controller. It then matches every path that starts with its text, up to any regular expression in it.',
    ),
  service: serviceIndex.optional().describe('An index into `services`.'),
});

export const routeSpec = z.object({
  cluster: clusterRef,
  ingress: z.object({ namespace: name, name: z.string(), createdAt: time }),
  hostname: z.string().describe("The generated host name, below the operator's domain."),
  rules: z.array(rule).max(INGRESS_LIMITS.rules),
  defaultService: serviceIndex.optional(),
  services: z.array(service).max(INGRESS_LIMITS.services),
  closed: z.boolean().optional().describe('If true, every request that it matches is refused.'),
  sourceRanges: z
    .array(z.string())
    .max(INGRESS_LIMITS.sourceRanges)
    .optional()
    .describe('Only clients in these CIDR ranges are served.'),
  redirectsToHttps: z.boolean().optional(),
  noWakePaths: z
    .array(path)
    .max(INGRESS_LIMITS.noWakePaths)
    .optional()
    .describe('Requests below these paths do not wake the cluster or keep it from hibernating.'),
  noWakeStatus: z.int().optional().describe('The status of such a request while the cluster hibernates.'),
  problems: z.array(z.string()).optional().describe('What is wrong with the Ingress.'),
});

const certificate = z.object({
  digest: z.string().describe("Identifies the certificate, which is in a Secret in the account's namespace."),
  notBefore: time,
  notAfter: time,
});

export const domainSpec = z.object({
  cluster: clusterRef,
  account: did,
  host: z.string().describe("A host of one of the cluster's Ingresses. It may start with `*.`."),
  restored: z.boolean().optional().describe('If true, only Ingresses that came from a backup name the host.'),
  certificate: certificate.optional().describe("The certificate from the Ingress's TLS Secret."),
});

export const domainStatus = z.object({
  phase: z
    .enum(['Pending', 'Unverified', 'Taken', 'Routed'])
    .meta({ default: 'Pending' })
    .describe("`Unverified`: its DNS lacks the account's token. `Taken`: another cluster has the host."),
  message: z.string().optional().describe('Why the host is not routed.'),
  original: clusterRef
    .optional()
    .describe("The account's cluster that had the host when a restored Ingress asked for it."),
  certificate: certificate.optional().describe('The certificate that was obtained by ACME.'),
  challenge: z
    .object({ token: z.string(), answer: z.string() })
    .optional()
    .describe('The HTTP-01 challenge that every gateway replica answers.'),
  acmeFailure: z.object({ count: z.int(), message: z.string(), retryAt: time }).optional(),
});

export type RouteSpec = z.infer<typeof routeSpec>;
export type RouteRule = z.infer<typeof rule>;
export type RouteService = z.infer<typeof service>;
/** One Ingress, as the gateway serves it. */
export type Route = Resource<RouteSpec>;

export type StoredCertificate = z.infer<typeof certificate>;
export type DomainSpec = z.infer<typeof domainSpec>;
export type DomainStatus = z.infer<typeof domainStatus>;
/** One cluster's request for a host name of the tenant's own. */
export interface Domain extends Resource<DomainSpec> {
  status: DomainStatus;
}

/** Orders Routes as their Ingresses take precedence: the oldest first. */
export function byIngressAge({ ingress: a }: RouteSpec, { ingress: b }: RouteSpec): number {
  const key = ({ createdAt, namespace, name }: typeof a): string => `${createdAt} ${namespace}/${name}`;
  return key(a) < key(b) ? -1 : 1;
}

/** Whether a Route refuses some or all clients. */
export function restrictsAccess({ closed, sourceRanges }: RouteSpec): boolean {
  return Boolean(closed ?? sourceRanges);
}

/** The wildcard host that covers a host. */
export function wildcardOf(host: string): string {
  return host.replace(/^[^.]+/, '*');
}

export function httpsUrlOf(host: string, { ingressPort }: { ingressPort: number }): string {
  return `https://${host}${ingressPort === 443 ? '' : `:${ingressPort}`}`;
}
