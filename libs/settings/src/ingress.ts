import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { CATALOG, type SettingName, type Settings } from './catalog';
import type { Environment } from './setting';

type Values = Partial<Settings<SettingName>>;

const LISTENERS = ['ingressListen', 'ingressTlsListen'] as const;
const OTHER_LISTENERS = [
  'listen',
  'tunnelListen',
  'egressListen',
  'guestListen',
  'lbSharedListen',
  'opsListen',
] as const;
const GATEWAY_NEEDS = [...LISTENERS, 'ingressCert', 'ingressKey'] as const;
const ALL_ADDRESSES = ['0.0.0.0', '::'];

/** Each setting, and the one without which it would have no effect. */
const DEPENDENCIES: [SettingName, SettingName][] = [
  ...GATEWAY_NEEDS.map((name): [SettingName, SettingName] => [name, 'ingressDomain']),
  ['acmeHost', 'acmeDirectory'],
  ['acmeCa', 'acmeDirectory'],
  ['acmeEmail', 'acmeDirectory'],
];

const variable = (name: SettingName): string => CATALOG[name].variable;

/** Returns the errors in the combination of a service's Ingress settings. */
export function errorsOfIngress(values: Values, env: Environment): string[] {
  const isGiven = (name: SettingName): boolean => Boolean(env[variable(name)]?.trim());
  const errors = DEPENDENCIES.filter(([name, needed]) => values[name] && !isGiven(needed)).map(
    ([name, needed]) => `${variable(name)} has no effect without ${variable(needed)}.`,
  );
  const { ingressDomain, ingressCert, publicUrl, acmeHost } = values;
  if (!ingressDomain) return errors;
  for (const name of GATEWAY_NEEDS)
    if (name in values && !isGiven(name))
      errors.push(`${variable(name)} must be set together with ${variable('ingressDomain')}.`);
  const hosts = [
    ['publicUrl', publicUrl && new URL(publicUrl).hostname],
    ['acmeHost', acmeHost],
  ] as const;
  for (const [name, host] of hosts)
    if (host && sharesCookies(ingressDomain, host))
      errors.push(
        `${variable('ingressDomain')} must be in another registered domain than ${variable(name)}, since tenants' pages could otherwise set cookies for the console.`,
      );
  if (ingressCert && !isWildcardFor(ingressDomain, ingressCert))
    errors.push(`${variable('ingressCert')} must be a certificate for *.${ingressDomain}.`);
  return [...errors, ...errorsOfPorts(values)];
}

/** Whether one name is in the other. Browsers accept no cookie for a whole top-level name, such as `localhost`. */
function sharesCookies(domain: string, host: string): boolean {
  return `.${host}`.endsWith(`.${domain}`) || (host.includes('.') && domain.endsWith(`.${host}`));
}

function isWildcardFor(domain: string, path: string): boolean {
  try {
    const { subjectAltName = '' } = new X509Certificate(readFileSync(path));
    return subjectAltName.toLowerCase().split(', ').includes(`dns:*.${domain}`);
  } catch {
    return false;
  }
}

/** Ingresses share no port with the API, so that no tenant's page has the console's origin. */
function errorsOfPorts(values: Values): string[] {
  const { lbPorts, lbBind = '0.0.0.0' } = values;
  return LISTENERS.flatMap((name, index) => {
    const own = values[name];
    if (!own) return [];
    const overlaps = (host: string): boolean =>
      host === own.host || [host, own.host].some((each) => ALL_ADDRESSES.includes(each));
    const rivals: SettingName[] = [...LISTENERS.slice(0, index), ...OTHER_LISTENERS].filter(
      (other) => values[other]?.port === own.port && overlaps(values[other].host),
    );
    if (lbPorts && lbPorts.first <= own.port && own.port <= lbPorts.last && overlaps(lbBind))
      rivals.push('lbPorts');
    return rivals.map(
      (other) =>
        `${variable(name)} and ${variable(other)} both use port ${own.port}. Give each its own port, or its own IP address.`,
    );
  });
}
