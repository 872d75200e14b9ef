import { readSettings, type Environment, type SettingName, type Settings } from '@ebbtide/settings';

const COMMON = [
  'logLevel',
  'listen',
  'natsUrl',
  'natsToken',
  'natsUser',
  'natsPassword',
  'natsCaCert',
  'natsCert',
  'natsKey',
  'opsListen',
  'leaseDurationMs',
  'drainTimeoutMs',
  'hostKubeconfig',
  'namespace',
  'join',
] as const;
type Common = (typeof COMMON)[number];

/** The base of a service's settings class, which is both their type and their injection token. */
export function settingsOf<K extends SettingName = never>(
  ...names: K[]
): new (env: Environment) => Settings<K | Common> {
  return class ReadSettings extends Object {
    constructor(env: Environment) {
      super();
      Object.assign(this, readSettings(env, [...COMMON, ...names]));
    }
  } as never;
}

/** The settings that every service reads. */
export class ServiceSettings extends settingsOf() {}
