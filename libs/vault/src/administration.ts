import type { VaultClient, VaultError } from './client';
import { AUTH_MOUNT, SERVICE_POLICY } from './layout';

// Administration of a bundled vault, with its root token. The secrets service does none of this.

const POLICY = 'ebbtide';
const INITIALISE_MS = 60_000;

type InitResponse = { keys: [string]; root_token: string };

export interface VaultKeys {
  unsealKey: string;
  rootToken: string;
}

export async function initialise(anonymous: VaultClient): Promise<VaultKeys> {
  const body = { secret_shares: 1, secret_threshold: 1 };
  const made = await anonymous.call<InitResponse>('PUT', 'sys/init', body, INITIALISE_MS);
  return { unsealKey: made.keys[0], rootToken: made.root_token };
}

/** Sets up the secrets service's policy and returns its token, which is new unless `serviceToken` is still valid. */
export async function admitService(root: VaultClient, serviceToken: string | undefined): Promise<string> {
  await root.call('PUT', `sys/policies/acl/${POLICY}`, { policy: SERVICE_POLICY });
  const { data: methods } = await root.call<{ data: object }>('GET', 'sys/auth');
  if (!(`${AUTH_MOUNT}/` in methods)) await root.call('POST', `sys/auth/${AUTH_MOUNT}`, { type: 'cert' });
  const ifRefused = (error: VaultError): undefined => {
    if (![400, 403].includes(error.status)) throw error;
  };
  const renewed =
    serviceToken && (await root.call('POST', 'auth/token/renew', { token: serviceToken }).catch(ifRefused));
  if (renewed) return serviceToken;
  const body = { policies: [POLICY], no_default_policy: true, period: '720h', display_name: 'secrets' };
  return (await root.call<{ auth: { client_token: string } }>('POST', 'auth/token/create-orphan', body)).auth
    .client_token;
}
