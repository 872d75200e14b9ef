import { parseDuration, parseSleepAfter, SLEEP_AFTER_HINT } from '../duration';
import { ESO_MODES, ROLES } from '../constants';
import type { Rule } from './scaling';

/** The grant that a cluster is created with, and that is used when a request names none. */
export const OWNER_GRANT = 'owner';

function text(expected: string, holds: (value: string) => boolean): Rule {
  return { expected, holds: (value) => typeof value === 'string' && holds(value) };
}

/** Validation rules for a cluster's settings other than scaling. The API and the CLI both use them. */
export const CLUSTER_RULES = {
  version: text('a Kubernetes minor version, such as 1.33', (value) => /^v?1\.[1-9]\d{1,2}$/.test(value)),
  sleepAfter: text(SLEEP_AFTER_HINT, (value) => parseSleepAfter(value) !== undefined),
  backupEvery: text(
    'a duration from 1m to 8760h, such as 24h, or 0 for never',
    (value) => value === '0' || (parseDuration(value) ?? 0) >= 60_000,
  ),
  externalSecrets: text(`one of ${ESO_MODES.join(', ')}`, (value) =>
    ESO_MODES.some((mode) => mode === value),
  ),
  role: text(`one of ${ROLES.join(', ')}`, (value) => ROLES.some((role) => role === value)),
  ttl: text('a duration from 1s to 8760h, such as 8h', (value) => (parseDuration(value) ?? 0) >= 1_000),
} satisfies Record<string, Rule>;

/** A version as it is stored: `1.33` for `v1.33`. */
export function minorIn(version: string): string {
  return version.replace(/^v/, '');
}
