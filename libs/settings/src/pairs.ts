import { createPrivateKey, X509Certificate } from 'node:crypto';
import { CATALOG, type SettingName, type Settings } from './catalog';

const KEY_PAIRS = [
  ['tlsCert', 'tlsKey'],
  ['storeCaCert', 'storeCaKey'],
] as const;

/** The faults of settings that are each right by themselves. */
export function faultsOfPairs(
  values: Partial<Settings<SettingName>>,
  env: Record<string, string | undefined>,
): string[] {
  return [...faultsOfKeys(values), ...faultsOfEso(env)];
}

function faultsOfEso(env: Record<string, string | undefined>): string[] {
  const variables = [CATALOG.externalSecrets.variable, CATALOG.esoBundle.variable];
  const isGiven = (variable: string): boolean => Boolean(env[variable]?.trim());
  return variables.filter(isGiven).length === 1 ? [`${variables.join(' and ')} must be set together.`] : [];
}

function faultsOfKeys(values: Partial<Settings<SettingName>>): string[] {
  return KEY_PAIRS.flatMap(([certName, keyName]) => {
    const [cert, key] = [values[certName], values[keyName]];
    return cert && key && !belongTogether(cert, key)
      ? [
          `${CATALOG[keyName].variable} must be the key of the first certificate in ${CATALOG[certName].variable}.`,
        ]
      : [];
  });
}

function belongTogether(cert: string, key: string): boolean {
  try {
    return new X509Certificate(cert).checkPrivateKey(createPrivateKey(key));
  } catch {
    return false;
  }
}
