import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { errorsOfIngress } from './ingress';
import { CATALOG, type SettingName, type Settings } from './catalog';
import { overlapsIn } from './ranges';
import type { Environment } from './setting';
import { MAIN_VERSION } from './versions-folder';

const KEY_PAIRS = [
  ['tlsCert', 'tlsKey'],
  ['ingressCert', 'ingressKey'],
  ['storeCaCert', 'storeCaKey'],
  ['natsCert', 'natsKey'],
] as const;

const TOGETHER = [
  ['natsUser', 'natsPassword'],
  ['natsCert', 'natsKey'],
] as const;

const RANGES = { pods: 'podRange', services: 'serviceRange', nodes: 'nodeRange' } as const;

/** Returns the errors in combinations of settings that are each valid on their own. */
export function errorsOfPairs(values: Partial<Settings<SettingName>>, env: Environment): string[] {
  const eso = env[CATALOG.runtime.variable]?.trim() === 'kubernetes' ? 'esoImage' : 'externalSecrets';
  return [
    ...errorsOfKeyPairs(values),
    ...errorsOfIngress(values, env),
    ...errorsOfRanges(values),
    ...errorsOfVersions(values, env),
    // The gateway reads `lbPorts` without `lbHost`, so this pair is checked only for a service that reads both.
    ...('lbHost' in values ? errorsIfOnlyOneIsSet(['lbHost', 'lbPorts'], env) : []),
    ...[...TOGETHER, [eso, 'esoBundle'] as const].flatMap((pair) => errorsIfOnlyOneIsSet(pair, env)),
  ];
}

function errorsOfRanges(values: Partial<Settings<SettingName>>): string[] {
  // A setting that was refused is undefined, and one that was not asked for has its default.
  const [pods, services, nodes, address] = [...Object.values(RANGES), 'advertiseAddress' as const].map(
    (name) => (name in values ? values[name] : CATALOG[name].fallback?.value),
  );
  if (!pods || !services || !nodes || !address) return [];
  return overlapsIn({ pods, services, nodes }, address, (use) => CATALOG[RANGES[use]].variable);
}

function errorsOfVersions(values: Partial<Settings<SettingName>>, env: Environment): string[] {
  const { pods, nodeBundles, nodeBundle, kubeVersionsDir } = values;
  const [bundle, folder] = [CATALOG.nodeBundle.variable, CATALOG.kubeVersionsDir.variable];
  if (pods && nodeBundles && !Object.keys(pods.images).some((minor) => minor in nodeBundles))
    return [
      `${CATALOG.pods.variable} must have the images of a Kubernetes version that has a node bundle: ${Object.keys(nodeBundles).join(', ')}.`,
    ];
  const readsBoth = 'nodeBundle' in values && 'kubeVersionsDir' in values;
  if (!readsBoth || env[CATALOG.runtime.variable]?.trim() === 'kubernetes') return [];
  if (!env[bundle]?.trim() && !env[folder]?.trim()) return [`${folder} or ${bundle} is required.`];
  if (nodeBundle && kubeVersionsDir?.minors.includes(MAIN_VERSION))
    return [`${bundle} must be unset, because ${folder} has a folder for ${MAIN_VERSION}.`];
  return (['kubeApiserver', 'kubeControllerManager', 'kubeScheduler'] as const)
    .filter((name) => name in values)
    .flatMap((name) => errorsIfOnlyOneIsSet(['nodeBundle', name], env));
}

function errorsIfOnlyOneIsSet(pair: readonly SettingName[], env: Environment): string[] {
  const variables = pair.map((name) => CATALOG[name].variable);
  const isGiven = (variable: string): boolean => Boolean(env[variable]?.trim());
  return variables.filter(isGiven).length === 1 ? [`${variables.join(' and ')} must be set together.`] : [];
}

function errorsOfKeyPairs(values: Partial<Settings<SettingName>>): string[] {
  return KEY_PAIRS.flatMap(([certName, keyName]) => {
    const [cert, key] = [values[certName], values[keyName]].map((value) =>
      // Files that are reloaded when they change are held as paths, and the others as their content.
      value?.startsWith('/') ? readFileSync(value, 'utf8') : value,
    );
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
