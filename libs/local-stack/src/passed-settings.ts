import { resolve } from 'node:path';
import {
  ACCOUNT_SETTINGS,
  CATALOG,
  checkSettings,
  givenText,
  SettingsError,
  type SettingName,
} from '@ebbtide/settings';

/** The settings that the user may give to a local stack. The stack chooses all others itself. */
const PASSED: SettingName[] = [
  ...(['accounts', 'accountVouchers', 'connectionsPerAddress', 'refreshEveryMs'] as const),
  ...ACCOUNT_SETTINGS.filter((name) => name !== 'operator'),
  'logLevel',
  'leaseDurationMs',
  'drainTimeoutMs',
  'shapes',
  'nodeDisk',
  'scaleHoldMs',
  'scaleMaxNodes',
  'scalePodsPerNode',
  'advertiseAddress',
  'stunAddress',
  'lbPerAccount',
  ...(['requestHoldMs', 'ingressMaxBody', 'dnsServers', 'domainCheckMs'] as const),
  ...(['acmeDirectory', 'acmeCa', 'acmeEmail'] as const),
  'vouchers',
  'relays',
  'streams',
  'bidWindowMs',
  'preferenceWindowMs',
  'nodeLifetimeMs',
  'deniedBidders',
  'releaseTimeoutMs',
  'bootTimeoutMs',
  'joinGraceMs',
  'lossGraceMs',
  'join',
  'bootstrap',
  'auditPolicy',
  'podRange',
  'serviceRange',
  'nodeRange',
  'sleepAfterMs',
  'wakeConcurrency',
  'gcPercent',
  'controlPlaneMemory',
  'controlPlaneCores',
  'storeLimit',
  'storeReadRate',
  'imageQuota',
  'backupDir',
  'backupEveryMs',
  'backupKeep',
  'diskReserve',
  'vaultUrl',
  'vaultCaCert',
  'vaultToken',
  'externalSecrets',
  'esoBundle',
  'esoNamespace',
  'esoDefault',
];

const PATHS: SettingName[] = [
  'shapes',
  'bootstrap',
  'auditPolicy',
  'backupDir',
  'vaultCaCert',
  'externalSecrets',
  'esoBundle',
  'tlsCert',
  'tlsKey',
  'tlsCa',
  'ingressCert',
  'ingressKey',
  'acmeCa',
];

/** Validates the settings that the user passes to the services. A setting that the stack would override is refused. */
export function passedSettings(
  given: NodeJS.ProcessEnv,
  more: readonly SettingName[] = [],
): Record<string, string> {
  const passed: Record<string, string> = {};
  const faults: string[] = [];
  for (const name of Object.keys(CATALOG) as SettingName[]) {
    const { variable } = CATALOG[name];
    const text = givenText(CATALOG[name], given);
    if (text === undefined) continue;
    if (![...PASSED, ...more].includes(name))
      faults.push(`${variable} must be unset: the local stack sets it itself.`);
    // Paths are made absolute, because the services have another working directory.
    passed[variable] = PATHS.includes(name) && !/^https?:\/\//i.test(text) ? resolve(text) : text;
  }
  if (faults.length > 0) throw new SettingsError(faults);
  checkSettings({ ...given, ...passed });
  const { EBBTIDE_VAULT_URL: url, EBBTIDE_VAULT_TOKEN: token, EBBTIDE_VAULT_CA_CERT: ca } = passed;
  if ((url ?? token ?? ca) && !(url && token))
    throw new SettingsError(['A vault of your own needs both EBBTIDE_VAULT_URL and EBBTIDE_VAULT_TOKEN.']);
  return passed;
}
