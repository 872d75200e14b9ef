import { isCidr } from '@ebbtide/guarded-http';
import { ANNOTATIONS, INGRESS_LIMITS, type RouteSpec } from '@ebbtide/sdk';
import { isIP } from 'node:net';

export const LEGACY_CLASS = 'kubernetes.io/ingress.class';
const NGINX = 'nginx.ingress.kubernetes.io';

const SOURCE_RANGES = [
  ANNOTATIONS.sourceRanges,
  `${NGINX}/whitelist-source-range`,
  `${NGINX}/allowlist-source-range`,
];
const REDIRECTS = [ANNOTATIONS.httpsRedirect, `${NGINX}/ssl-redirect`, `${NGINX}/force-ssl-redirect`];
const BACKEND_PROTOCOL = `${NGINX}/backend-protocol`;

const HONOURED = new Set([
  ...SOURCE_RANGES,
  ...REDIRECTS,
  BACKEND_PROTOCOL,
  LEGACY_CLASS,
  ANNOTATIONS.url,
  ANNOTATIONS.noWakePaths,
  ANNOTATIONS.noWakeStatus,
  ANNOTATIONS.ignoreAnnotations,
  ANNOTATIONS.notDemand,
]);

/** The annotation prefixes, with their subdomains, of tools that deploy or describe objects and route no traffic. */
const HARMLESS_DOMAINS = [
  ...['kubectl.kubernetes.io', 'app.kubernetes.io', 'config.kubernetes.io', 'config.k8s.io', 'helm.sh'],
  ...[
    'argoproj.io',
    'fluxcd.io',
    'kapp.k14s.io',
    'pulumi.com',
    'skaffold.dev',
    'tilt.dev',
    'werf.io',
    'spinnaker.io',
  ],
  ...['cattle.io', 'kompose.io', 'cert-manager.io', 'external-dns.alpha.kubernetes.io', 'prometheus.io'],
  ...['gethomepage.dev', 'backstage.io', 'a8r.io', 'stakater.com', 'opencontainers.org'],
];

/** Annotations that only describe or tune, and so can't decide who is served. */
const HARMLESS = [
  /^kubernetes\.io\/(tls-acme|description|change-cause)$/,
  /\/(description|owner|team|contact|version|revision|commit|repository|documentation|environment|managed-by)$/,
  /^(nginx\.)?ingress\.kubernetes\.io\/proxy-(body-size|(read|send|connect)-timeout|buffering|request-buffering|buffer-size|buffers-number|http-version)$/,
  /^nginx\.ingress\.kubernetes\.io\/(client-body-buffer-size|enable-access-log|service-upstream|load-balance)$/,
  /^nginx\.org\/(client-max-body-size|proxy-(read|send|connect)-timeout|proxy-buffering|websocket-services)$/,
];

export type Policy = Pick<RouteSpec, 'sourceRanges' | 'redirectsToHttps' | 'noWakePaths' | 'noWakeStatus'> & {
  /** Whether all of its pods are called with HTTP/2. */
  http2: boolean;
  /** Why the Ingress must not be served. */
  reasonsToClose: string[];
};

/**
 * Reads an Ingress's annotations. Any of another controller's may be meant to restrict access, and ignoring it would
 * publish what its author wanted hidden. So every annotation with a prefix must be known, or be declared harmless.
 */
export function policyOf(given: Record<string, string> = {}): Policy {
  const ignored = listIn(given[ANNOTATIONS.ignoreAnnotations]);
  const annotations = Object.fromEntries(Object.entries(given).filter(([key]) => !ignored.includes(key)));
  const reasonsToClose: string[] = [];
  const refuse = (key: string, expected: string): void =>
    void reasonsToClose.push(`The annotation ${key} must be ${expected}.`);

  const unknown = Object.keys(annotations).filter((key) => !HONOURED.has(key) && !isHarmless(key));
  if (unknown.length > 0)
    reasonsToClose.push(
      `Ebbtide does not implement ${unknown.slice(0, 3).join(', ')}${unknown.length > 3 ? ` and ${unknown.length - 3} more` : ''}, which may be meant to restrict access. Remove each such annotation, or list it in the annotation ${ANNOTATIONS.ignoreAnnotations}.`,
    );

  const [rangesKey, ...otherRangesKeys] = SOURCE_RANGES.filter((key) => key in annotations);
  const rangesIn = (key = ''): string[] => listIn(annotations[key]).map(asCidr);
  const ranges = rangesIn(rangesKey);
  const hasRanges = ranges.length > 0 && ranges.length <= INGRESS_LIMITS.sourceRanges && ranges.every(isCidr);
  if (rangesKey) {
    if (!hasRanges)
      refuse(
        rangesKey,
        `1 to ${INGRESS_LIMITS.sourceRanges} CIDRs such as 192.0.2.0/24, separated by commas`,
      );
    for (const key of otherRangesKeys)
      if (String(rangesIn(key).sort()) !== String(ranges.toSorted())) refuse(key, `the same as ${rangesKey}`);
  }

  for (const key of REDIRECTS)
    if (!/^(true|false)$/i.test(annotations[key] ?? 'false')) refuse(key, '"true" or "false"');
  const protocol = annotations[BACKEND_PROTOCOL]?.toUpperCase() ?? 'HTTP';
  if (!['HTTP', 'GRPC'].includes(protocol))
    refuse(BACKEND_PROTOCOL, 'HTTP or GRPC, because pods are not called with TLS');

  const paths = listIn(annotations[ANNOTATIONS.noWakePaths]);
  const arePathsValid =
    paths.length <= INGRESS_LIMITS.noWakePaths &&
    paths.every((path) => path.startsWith('/') && path.length <= INGRESS_LIMITS.pathLength);
  if (!arePathsValid)
    refuse(
      ANNOTATIONS.noWakePaths,
      `at most ${INGRESS_LIMITS.noWakePaths} paths that start with /, separated by commas`,
    );
  const status = annotations[ANNOTATIONS.noWakeStatus] ?? '503';
  if (!['200', '503'].includes(status)) refuse(ANNOTATIONS.noWakeStatus, '"200" or "503"');

  return {
    ...(hasRanges && { sourceRanges: ranges }),
    ...(REDIRECTS.some((key) => annotations[key]?.toLowerCase() === 'true') && { redirectsToHttps: true }),
    ...(arePathsValid && paths.length > 0 && { noWakePaths: paths }),
    ...(status === '200' && { noWakeStatus: 200 }),
    http2: protocol === 'GRPC',
    reasonsToClose,
  };
}

/** By Kubernetes' convention, a key without a prefix is private to the user. Traefik 1 reads such keys all the same. */
function isHarmless(key: string): boolean {
  const [prefix, name] = key.split('/');
  if (name === undefined) return !key.startsWith('traefik.');
  return (
    HARMLESS_DOMAINS.some((domain) => `.${prefix ?? ''}`.endsWith(`.${domain}`)) ||
    HARMLESS.some((pattern) => pattern.test(key))
  );
}

function listIn(text = ''): string[] {
  return text.split(/[\s,]+/).filter(Boolean);
}

/** ingress-nginx also accepts a bare address. */
function asCidr(range: string): string {
  return isIP(range) ? `${range}/${isIP(range) === 4 ? 32 : 128}` : range;
}
