import { createHash } from 'node:crypto';
import { GROUP } from '@ebbtide/sdk';
import { isFields, type Fields, type YamlText } from './yaml-text';

const SECTIONS = ['cluster', 'user', 'context'] as const;
type Section = (typeof SECTIONS)[number];

const CA_DATA = 'certificate-authority-data';
const MARK_FORMAT = 1;

/** The server and credentials with which one grant reaches one cluster. */
export interface Access {
  /** The name for the kubeconfig's cluster, user and context entries, unless other entries already have it. */
  name: string;
  grant: string;
  server: string;
  /** In base64. */
  ca?: string;
  /** Either `token` or `exec` is set. */
  token?: string;
  exec?: Fields;
}

/** Throws unless kubectl would take it for a kubeconfig. */
export function checkKubeconfig({ value }: YamlText): void {
  if ((value['kind'] || 'Config') !== 'Config') throw new Error('its kind is not Config');
  for (const section of SECTIONS) {
    const list = value[`${section}s`] ?? [];
    if (!Array.isArray(list) || !list.every((entry) => entry === null || isFields(entry)))
      throw new Error(`its ${section}s are not a list of entries`);
  }
}

/** Reads the kubeconfig that the gateway gives. */
export function accessIn(issued: YamlText, name: string, grant: string): Access {
  const [cluster, user] = (['cluster', 'user'] as const).map(
    (section) => entriesOf(issued, section)[0]?.body,
  );
  const ca = cluster?.[CA_DATA] as string | undefined;
  const { token, exec } = user as Pick<Access, 'token' | 'exec'>;
  // Each distinct exec plugin gets its own entry, so that no entry mixes a token with a plugin, or two plugins.
  const plugin =
    exec && `plug-in ${createHash('sha256').update(JSON.stringify(exec)).digest('hex').slice(0, 12)}`;
  return { name, grant: plugin ?? grant, server: cluster?.['server'] as string, ca, token, exec };
}

/** The name of this access's existing entries, or else the first name that no other entry has or refers to. */
export function nameFor(configs: YamlText[], access: Access): string {
  const entries = configs.flatMap((config) => SECTIONS.flatMap((section) => entriesOf(config, section)));
  const foreign = entries.filter(({ body }) => !isOurs(body, access));
  const taken = new Set(foreign.map(({ name }) => name));
  const own = entries.find(({ name, body }) => isOurs(body, access) && !taken.has(name));
  if (own) return own.name;
  // Otherwise a context that refers to a missing user of this name would send our token to its own server.
  for (const { body } of foreign) taken.add(String(body['user'])).add(String(body['cluster']));
  let name = access.name;
  for (let number = 2; taken.has(name); number++) name = `${access.name}-${number}`;
  return name;
}

export function hasEntry(config: YamlText, name: string): boolean {
  return SECTIONS.some((section) => entriesOf(config, section).some((entry) => entry.name === name));
}

/** Adds the three entries, or brings them up to date. What the user added to them, such as a namespace, stays. */
export function withAccess(config: YamlText, name: string, access: Access): YamlText {
  const { server, grant, ca, token, exec } = access;
  const extensions = [{ name: GROUP, extension: { format: MARK_FORMAT, server, grant } }];
  const bodies: Record<Section, Fields> = {
    cluster: { server, [CA_DATA]: ca },
    user: exec ? { exec } : { token },
    context: { cluster: name, user: name },
  };
  if (Object.keys(config.value).length === 0)
    config = config.set([], 'apiVersion', 'v1').set([], 'kind', 'Config');
  for (const section of SECTIONS) {
    const present = entriesOf(config, section).find((entry) => entry.name === name);
    if (!present) {
      config = config.append(`${section}s`, { name, [section]: { ...bodies[section], extensions } });
      continue;
    }
    // kubectl refuses `certificate-authority-data` together with either of these fields.
    const trustsOtherwise = present.body['certificate-authority'] || present.body['insecure-skip-tls-verify'];
    for (const [key, value = ''] of Object.entries(bodies[section])) {
      const isUsers = key === 'exec' && present.body[key] !== undefined;
      if (isUsers || (present.body[key] ?? '') === value || (key === CA_DATA && trustsOtherwise)) continue;
      config = config.set([`${section}s`, present.index, section], key, value);
    }
  }
  return config;
}

function entriesOf({ value }: YamlText, section: Section): { index: number; name: string; body: Fields }[] {
  return ((value[`${section}s`] ?? []) as (Fields | null)[]).map((entry, index) => ({
    index,
    name: String(entry?.['name']),
    body: isFields(entry?.[section]) ? entry[section] : {},
  }));
}

/** Our entries carry an extension, which kubectl keeps when it rewrites the file. */
function isOurs({ extensions }: Fields, { server, grant }: Access): boolean {
  if (!Array.isArray(extensions)) return false;
  const mark = (extensions as (Fields | null)[]).find((each) => each?.['name'] === GROUP)?.['extension'];
  return isFields(mark) && mark['server'] === server && mark['grant'] === grant;
}
