import { resolve } from 'node:path';
import { CATALOG, checkSettings, SettingsError } from '@ebbtide/settings';

const PASSED = (
  [
    'logLevel',
    'shapes',
    'scaleHoldMs',
    'scaleMaxNodes',
    'scalePodsPerNode',
    'advertiseAddress',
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
  ] as const
).map((name) => CATALOG[name].variable);

/** The user's settings for the services, checked before anything starts. One that could not take effect is refused. */
export function passedSettings(given: NodeJS.ProcessEnv): Record<string, string> {
  // The services do not run in the user's folder.
  const shapes = given[CATALOG.shapes.variable]?.trim();
  const env: NodeJS.ProcessEnv = { ...given, [CATALOG.shapes.variable]: shapes && resolve(shapes) };
  const ours = Object.values(CATALOG).filter(
    ({ variable }) => env[variable]?.trim() && !PASSED.includes(variable),
  );
  if (ours.length > 0)
    throw new SettingsError(
      ours.map(({ variable }) => `${variable} must be unset: the local stack sets it itself.`),
    );
  checkSettings(env);
  return Object.fromEntries(PASSED.flatMap((variable) => (env[variable] ? [[variable, env[variable]]] : [])));
}
