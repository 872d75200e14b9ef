import { resolve } from 'node:path';
import { CATALOG, checkSettings, givenText, SettingsError, type SettingName } from '@ebbtide/settings';

const PASSED = (
  [
    ...(['accounts', 'admission', 'accountVouchers', 'connectionsPerAddress', 'refreshEveryMs'] as const),
    ...(['quotaClusters', 'quotaAwakeClusters', 'quotaNodes', 'quotaPricePerHour', 'quotaStorage'] as const),
    'quotaVolumes',
    'quotaRequestsPerSecond',
    'logLevel',
    'leaseDurationMs',
    'drainTimeoutMs',
    'shapes',
    'scaleHoldMs',
    'scaleMaxNodes',
    'scalePodsPerNode',
    'advertiseAddress',
    'stunAddress',
    'lbPerAccount',
    'vouchers',
    'relays',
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
    'sleepAfterMs',
    'wakeConcurrency',
    'gcPercent',
    'controlPlaneMemory',
    'controlPlaneCores',
    'storeLimit',
    'storeReadRate',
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
  ] as const
).map((name) => CATALOG[name].variable);

const PATHS = (
  [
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
  ] as const
).map((name) => CATALOG[name].variable);

/** Validates the settings that the user passes to the services. A setting that the stack would override is refused. */
export function passedSettings(
  given: NodeJS.ProcessEnv,
  more: readonly SettingName[] = [],
): Record<string, string> {
  const allowed = [...PASSED, ...more.map((name) => CATALOG[name].variable)];
  const passed: Record<string, string> = {};
  for (const setting of Object.values(CATALOG)) {
    const text = givenText(setting, given);
    // Paths are made absolute, because the services have another working directory.
    if (text !== undefined)
      passed[setting.variable] =
        PATHS.includes(setting.variable) && !/^https?:\/\//i.test(text) ? resolve(text) : text;
  }
  const ours = Object.keys(passed).filter((variable) => !allowed.includes(variable));
  if (ours.length > 0)
    throw new SettingsError(
      ours.map((variable) => `${variable} must be unset: the local stack sets it itself.`),
    );
  checkSettings({ ...given, ...passed });
  const { EBBTIDE_VAULT_URL: url, EBBTIDE_VAULT_TOKEN: token, EBBTIDE_VAULT_CA_CERT: ca } = passed;
  if ((url ?? token ?? ca) && !(url && token))
    throw new SettingsError(['A vault of your own needs both EBBTIDE_VAULT_URL and EBBTIDE_VAULT_TOKEN.']);
  return passed;
}
