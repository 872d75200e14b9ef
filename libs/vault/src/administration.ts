import type { VaultClient } from './client';
import { AUTH_MOUNT, SERVICE_POLICY } from './layout';

// Administration of a bundled vault, with its root token. The secrets service does none of this.

const POLICY = 'ebbtide';
const INITIALISE_MS = 60_000;

export interface VaultKeys {
  unsealKey: string;
  rootToken: string;
}

export async function initialise(anonymous: VaultClient): Promise<VaultKeys> {
  const made = await anonymous.call<{ keys: [string]; root_token: string }>(
    'PUT',
    'sys/init',
    { secret_shares: 1, secret_threshold: 1 },
    INITIALISE_MS,
  );
  return { unsealKey: made.keys[0], rootToken: made.root_token };
}

/** Sets up the secrets service's policy and returns its token, which is new unless `serviceToken` is still valid. */
export async function admitService(root: VaultClient, serviceToken: string | undefined): Promise<string> {
  await root.call('PUT', `sys/policies/acl/${POLICY}`, { policy: SERVICE_POLICY });
  const { data: methods } = await root.call<{ data: object }>('GET', 'sys/auth');
  if (!(`${AUTH_MOUNT}/` in methods)) await root.call('POST', `sys/auth/${AUTH_MOUNT}`, { type: 'cert' });
  const isRefused = ({ status }: { status?: number }): boolean => status === 400 || status === 403;
  const renewed =
    serviceToken &&
    (await root
      .call('POST', 'auth/token/renew', { token: serviceToken })
      .then(Boolean, (error: Error & { status?: number }) =>
        isRefused(error) ? false : Promise.reject(error),
      ));
  if (renewed) return serviceToken;
  const body = { policies: [POLICY], no_default_policy: true, period: '720h', display_name: 'secrets' };
  return (await root.call<{ auth: { client_token: string } }>('POST', 'auth/token/create-orphan', body)).auth
    .client_token;
}
