import { readFileSync } from 'node:fs';
import { StackVault } from '@ebbtide/local-stack';
import { commandLines } from '@ebbtide/processes';
import { secretEntries } from '@ebbtide/sdk';
import { AUTH_MOUNT, VaultClient } from '@ebbtide/vault';
import { expect, it } from '@jest/globals';
import type { TestCluster } from './cluster';
import { eventually } from './shell';

export const HAS_ESO = Boolean(process.env['EBBTIDE_EXTERNAL_SECRETS']);
/** For what only the real External Secrets Operator can show. */
export const withEso = HAS_ESO ? it : it.skip;
export const ESO_NAMESPACE = ['-n', 'external-secrets'];
export const STORE = { kind: 'ClusterSecretStore', name: 'ebbtide' };

export function store({ stack, name }: TestCluster, path: string, values: Record<string, string | Buffer>) {
  return stack.api.setSecret(name, { path, entries: secretEntries(Object.entries(values)) });
}

/** Its interval is too long to explain any sync but the first. */
export function externalSecret(name: string, spec: object) {
  return {
    apiVersion: 'external-secrets.io/v1',
    kind: 'ExternalSecret',
    metadata: { name },
    spec: { refreshInterval: '24h', secretStoreRef: STORE, ...spec },
  };
}

export function untilSynced(cluster: TestCluster, name: string, values: Record<string, string | Buffer>) {
  const data = Object.fromEntries(
    secretEntries(Object.entries(values)).map(({ key, base64 }) => [key, base64]),
  );
  return eventually(async () => expect((await cluster.get('secret', name)).data).toEqual(data));
}

/** The certificate and key with which the cluster's ESO logs in. */
export async function clientOf(cluster: TestCluster) {
  const { data } = await eventually(() => cluster.get('secret', ...ESO_NAMESPACE, 'ebbtide-vault-client'));
  return { cert: atob(data['tls.crt']), key: atob(data['tls.key']) };
}

/** A client of the vault that has logged in to a cluster's role. */
export async function logIn({ stack, id }: TestCluster, credential: object) {
  const access = { url: new StackVault(stack.folder).url, ca: stack.record.ca.cert };
  const { auth } = await new VaultClient({ ...access, ...credential }).call<any>(
    'POST',
    `auth/${AUTH_MOUNT}/login`,
    { name: id },
  );
  return new VaultClient({ ...access, token: auth.client_token });
}

/** Those of the cluster's ESO, by the folder that they were given. */
export function esoPids({ id }: TestCluster) {
  const isOfCluster = (pid: number) => {
    try {
      return readFileSync(`/proc/${pid}/mountinfo`, 'utf8').includes(`/${id} /files `);
    } catch {
      return false;
    }
  };
  return [...commandLines()]
    .filter(([pid, [path]]) => path === '/external-secrets' && isOfCluster(pid))
    .map(([pid]) => pid);
}
