import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { GatewayClient, messageOf, NAME_PATTERN } from '@ebbtide/sdk';
import { named, readInstallations } from './accounts/installations';

const TOKEN_RULE = 'EBB_TOKEN must be a token, as `ebb token create` or `ebb local env` prints it.';
const HINT_LIMIT_MS = 2_000;

export interface Target {
  url: string;
  ca?: string;
  token?: string;
  /** The name of the stored sign-in. Undefined if the token comes from the environment or a local stack. */
  installation?: string;
}

/** Finds the gateway to use. It tries the named sign-in, the environment, the current sign-in, and the default local stack. */
export async function findTarget(env = process.env): Promise<Target | undefined> {
  const { EBB_INSTALLATION: name, EBB_URL: url, EBB_TOKEN: token, EBB_CA_FILE: caFile } = env;
  // An empty EBB_TOKEN is usually a missing CI secret. It must not fall back to whoever is signed in on this machine.
  if (token === '') throw new Error(TOKEN_RULE);
  if (url && token && !name) return { url, token, ca: readCa(caFile) };
  const installations = readInstallations(env);
  const { all, current } = installations;
  const fitting = url ? all.filter((each) => each.url === URL.parse(url)?.origin) : all;
  const stored = name
    ? named(installations, name)
    : (fitting.find((each) => each.name === current) ?? fitting[0]);
  if (stored && token && !name) return { url: stored.url, ca: stored.ca, token };
  if (stored) return { url: stored.url, ca: stored.ca, token: stored.token, installation: stored.name };
  if (url) return { url, ca: readCa(caFile) };
  const session = (await import('./local/session')).defaultSession();
  return session && { url: session.url, token: token ?? session.token, ca: readCa(session.caFile) };
}

export async function signedIn(): Promise<Target & { gateway: GatewayClient }> {
  const target = await findTarget();
  if (!target?.token)
    throw new Error('Not signed in. Run `ebb login HANDLE --url URL`, or start a stack with `ebb local up`.');
  if (!/^[\x21-\x7e]+$/.test(target.token)) throw new Error(TOKEN_RULE);
  return { ...target, gateway: clientOf(target) };
}

export async function connect(): Promise<GatewayClient> {
  return (await signedIn()).gateway;
}

/** The cluster names for suggestions and completion. Empty if the gateway is slow or returns an error. */
export async function clusterNames(): Promise<string[]> {
  const listed = connect().then((gateway) => gateway.listClusters());
  const clusters = await Promise.race([listed, sleep(HINT_LIMIT_MS, [], { ref: false })]).catch(() => []);
  return clusters.map(({ metadata }) => metadata.name).filter((name) => NAME_PATTERN.test(name));
}

export function clientOf({ url, token, ca }: Target, source = 'EBB_URL'): GatewayClient {
  if (URL.parse(url)?.protocol !== 'https:') throw new Error(`${source} must be an https:// URL.`);
  return new GatewayClient({ url, token, ca });
}

export function readCa(file: string | undefined, source = 'EBB_CA_FILE'): string | undefined {
  try {
    return file ? readFileSync(file, 'utf8') : undefined;
  } catch (cause) {
    throw new Error(`${source} must be a file that can be read. Is its stack up? ${messageOf(cause)}`, {
      cause,
    });
  }
}
