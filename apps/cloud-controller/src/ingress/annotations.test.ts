import { ANNOTATIONS } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { policyOf } from './annotations';

const NGINX = 'nginx.ingress.kubernetes.io';
const [WHITELIST, ALLOWLIST] = [`${NGINX}/whitelist-source-range`, `${NGINX}/allowlist-source-range`];
const { sourceRanges, ignoreAnnotations, noWakePaths, noWakeStatus, httpsRedirect } = ANNOTATIONS;
const OPEN = { http2: false, reasonsToClose: [] };

it.each([
  'kubectl.kubernetes.io/last-applied-configuration',
  'meta.helm.sh/release-name',
  'argocd.argoproj.io/sync-wave',
  'cert-manager.io/cluster-issuer',
  `${NGINX}/proxy-body-size`,
  'example.com/owner',
  'note',
])('ignores %s', (key) => {
  expect(policyOf({ [key]: 'x' })).toEqual(OPEN);
});

it.each([
  `${NGINX}/auth-url`,
  `${NGINX}/denylist-source-range`,
  `${NGINX}/rewrite-target`,
  'traefik.ingress.kubernetes.io/router.middlewares',
  'traefik.frontend.whiteList.sourceRange',
  'alb.ingress.kubernetes.io/scheme',
  'konghq.com/plugins',
  'kubernetes.io/ingress.allow-http',
  'nothelm.sh/auth',
  'ebbtide.dev/source-range',
])('closes the route for %s, until the tenant lists it', (key) => {
  expect(policyOf({ [key]: 'x' }).reasonsToClose).toEqual([expect.stringContaining(key)]);
  expect(policyOf({ [key]: 'x', [ignoreAnnotations]: `a.test/b, ${key}` })).toEqual(OPEN);
});

it('names only three of many unknown annotations', () => {
  const many = Object.fromEntries(Array.from({ length: 500 }, (_, index) => [`a.test/${index}`, '']));
  expect(policyOf(many).reasonsToClose).toEqual([expect.stringContaining('a.test/2 and 497 more')]);
});

it.each([
  [
    { [WHITELIST]: '192.0.2.1, 2001:db8::1,10.0.0.0/8' },
    { sourceRanges: ['192.0.2.1/32', '2001:db8::1/128', '10.0.0.0/8'] },
  ],
  [{ [WHITELIST]: '0.0.0.0/0,::/0' }, { sourceRanges: ['0.0.0.0/0', '::/0'] }],
  [
    { [sourceRanges]: '10.0.0.0/8,192.0.2.1/32', [ALLOWLIST]: '192.0.2.1 10.0.0.0/8' },
    { sourceRanges: ['10.0.0.0/8', '192.0.2.1/32'] },
  ],
  [{ [`${NGINX}/force-ssl-redirect`]: 'True' }, { redirectsToHttps: true }],
  [{ [httpsRedirect]: 'false' }, {}],
  [{ [`${NGINX}/backend-protocol`]: 'grpc' }, { http2: true }],
  [
    { [noWakePaths]: '/healthz, /ping', [noWakeStatus]: '200' },
    { noWakePaths: ['/healthz', '/ping'], noWakeStatus: 200 },
  ],
])('honours %j', (annotations, expected) => {
  expect(policyOf(annotations)).toEqual({ ...OPEN, ...expected });
});

it.each([
  [sourceRanges, '', {}],
  [sourceRanges, '10.0.0.0/33', {}],
  [sourceRanges, '10.0.0.0/8, office', {}],
  [sourceRanges, '10.0.0.0/8,'.repeat(65), {}],
  [WHITELIST, '10.0.0.0/24', { [sourceRanges]: '10.0.0.0/8' }],
  [ALLOWLIST, '10.0.0.0/24', { [sourceRanges]: '10.0.0.0/8', [WHITELIST]: '10.0.0.0/8' }],
  [httpsRedirect, 'yes', {}],
  [`${NGINX}/backend-protocol`, 'HTTPS', {}],
  [noWakePaths, 'healthz', {}],
  [noWakePaths, '/a,'.repeat(33), {}],
  [noWakeStatus, '204', {}],
])('closes the route for a bad value of %s (%#)', (key, value, others) => {
  expect(policyOf({ ...others, [key]: value }).reasonsToClose).toEqual([
    expect.stringContaining(`The annotation ${key} must be`),
  ]);
});
