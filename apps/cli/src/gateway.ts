import { readFileSync } from 'node:fs';
import { GatewayClient, messageOf } from '@ebbtide/sdk';
import { named, readInstallations } from './accounts/installations';

const TOKEN_RULE = 'EBB_TOKEN must be a token, as `ebb token create` or `ebb local env` prints it.';

export interface Target {
  url: string;
  ca?: string;
  token?: string;
  /** The stored sign-in that it is, if the token does not come from the environment or a local stack. */
  installation?: string;
}

/** In this order: the sign-in that is named, the environment, the current sign-in, and this checkout's local stack. */
export async function findTarget(env = process.env): Promise<Target | undefined> {
  const { EBB_INSTALLATION: name, EBB_URL: url, EBB_TOKEN: token, EBB_CA_FILE: caFile } = env;
  // An empty one is a secret that CI did not get, and must not turn into whoever is signed in here.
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
  const { readSession, StackFolder } = await import('@ebbtide/local-stack');
  const session = readSession(new StackFolder());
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
