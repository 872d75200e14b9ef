import { checkSettings, readSettings, SettingsError } from '@ebbtide/settings';
import { passedSettings } from './passed-settings';

const PUBLIC = [
  ...([
    'publicUrl',
    'listen',
    'tunnelListen',
    'tunnelAddress',
    'tlsCert',
    'tlsKey',
    'tlsCa',
    'acmeHost',
    'acmeReplacesCa',
    'controlPlanePorts',
  ] as const),
  ...(['lbHost', 'lbBind', 'lbPorts', 'lbSharedListen', 'lbSharedAddress'] as const),
  ...([
    'ingressDomain',
    'ingressPort',
    'ingressListen',
    'ingressTlsListen',
    'ingressCert',
    'ingressKey',
  ] as const),
  ...(['operator', 'handleResolver', 'bidders', 'plcUrl', 'allowedRanges', 'publishInfra'] as const),
];
const TUNNEL_PORT = 8_444;

/** Validates the settings of a single-host installation, and adds the defaults for its public addresses. */
export function publicSettings(env: NodeJS.ProcessEnv): Record<string, string> {
  const lbHost =
    env['EBBTIDE_LB_PORTS']?.trim() &&
    URL.parse(env['EBBTIDE_PUBLIC_URL'] ?? '')?.hostname.replace(/^\[|\]$/g, '');
  const passed = passedSettings({ ...(lbHost && { EBBTIDE_LB_HOST: lbHost }), ...env }, PUBLIC);
  if (!passed['EBBTIDE_LB_SHARED_LISTEN'] !== !passed['EBBTIDE_LB_SHARED_ADDRESS'])
    throw new SettingsError(['EBBTIDE_LB_SHARED_LISTEN and EBBTIDE_LB_SHARED_ADDRESS must be set together.']);
  const { hostname, port } = new URL(readSettings(passed, ['publicUrl']).publicUrl);
  const { EBBTIDE_TLS_CERT: cert, EBBTIDE_TLS_KEY: key, EBBTIDE_TLS_CA: ca } = passed;
  if ((cert ?? key ?? ca) && !(cert && key))
    throw new SettingsError(['A certificate of your own needs both EBBTIDE_TLS_CERT and EBBTIDE_TLS_KEY.']);
  const given = {
    EBBTIDE_LISTEN: `0.0.0.0:${port || 443}`,
    EBBTIDE_TUNNEL_LISTEN: `0.0.0.0:${TUNNEL_PORT}`,
    ...ingressDefaults(passed),
    ...passed,
  };
  // The defaults may conflict with what was given.
  checkSettings(given);
  return {
    EBBTIDE_TUNNEL_ADDRESS: `${hostname}:${readSettings(given, ['tunnelListen']).tunnelListen.port}`,
    // Bidders push to the gateway only if its certificate is publicly trusted.
    ...(((cert && !ca) || passed['EBBTIDE_ACME_HOST'] === hostname) && {
      EBBTIDE_MARKET_URL: passed['EBBTIDE_PUBLIC_URL'],
    }),
    ...given,
  };
}

function ingressDefaults(passed: Record<string, string>): Record<string, string> {
  if (!passed['EBBTIDE_INGRESS_DOMAIN']) {
    const idle = [
      'EBBTIDE_INGRESS_PORT',
      ...(passed['EBBTIDE_ACME_HOST'] ? [] : ['EBBTIDE_ACME_DIRECTORY']),
    ].filter((variable) => passed[variable]);
    if (idle.length === 0) return {};
    throw new SettingsError(
      idle.map((variable) => `${variable} has no effect without EBBTIDE_INGRESS_DOMAIN.`),
    );
  }
  if (!passed['EBBTIDE_INGRESS_CERT'] !== !passed['EBBTIDE_INGRESS_KEY'])
    throw new SettingsError(['EBBTIDE_INGRESS_CERT and EBBTIDE_INGRESS_KEY must be set together.']);
  const { ingressPort, ingressTlsListen } = readSettings(passed, ['ingressPort', 'ingressTlsListen']);
  return {
    EBBTIDE_INGRESS_LISTEN: '0.0.0.0:80',
    EBBTIDE_INGRESS_TLS_LISTEN: `0.0.0.0:${ingressPort}`,
    EBBTIDE_INGRESS_PORT: String(ingressTlsListen?.port ?? ingressPort),
  };
}
