import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { CATALOG, type SettingName, type Settings } from './catalog';

const GATEWAY_NEEDS = ['ingressListen', 'ingressTlsListen', 'ingressCert', 'ingressKey'] as const;

/** Each setting, and the one without which it would have no effect. */
const DEPENDENCIES: [SettingName, SettingName][] = [
  ...GATEWAY_NEEDS.map((name): [SettingName, SettingName] => [name, 'ingressDomain']),
  ['acmeCa', 'acmeDirectory'],
  ['acmeEmail', 'acmeDirectory'],
];

/** Returns the errors in the combination of a service's Ingress settings. */
export function errorsOfIngress(
  values: Partial<Settings<SettingName>>,
  env: Record<string, string | undefined>,
): string[] {
  const variable = (name: SettingName): string => CATALOG[name].variable;
  const isGiven = (name: SettingName): boolean => Boolean(env[variable(name)]?.trim());
  const errors = DEPENDENCIES.filter(([name, needed]) => values[name] && !isGiven(needed)).map(
    ([name, needed]) => `${variable(name)} has no effect without ${variable(needed)}.`,
  );
  const { ingressDomain, ingressCert, publicUrl } = values;
  if (!ingressDomain) return errors;
  for (const name of GATEWAY_NEEDS)
    if (name in values && !isGiven(name))
      errors.push(`${variable(name)} must be set together with ${variable('ingressDomain')}.`);
  // A tenant's page could otherwise set cookies for the console's host.
  if (publicUrl && `.${new URL(publicUrl).hostname}`.endsWith(`.${ingressDomain}`))
    errors.push(
      `${variable('ingressDomain')} must be a domain of its own, but the host of ${variable('publicUrl')} is in ${ingressDomain}.`,
    );
  if (ingressCert && !coversNamesBelow(ingressCert, ingressDomain))
    errors.push(`${variable('ingressCert')} must be a certificate for *.${ingressDomain}.`);
  return errors;
}

function coversNamesBelow(path: string, domain: string): boolean {
  try {
    return new X509Certificate(readFileSync(path)).checkHost(`any.${domain}`) !== undefined;
  } catch {
    return false;
  }
}
