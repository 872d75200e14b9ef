import { isIP } from 'node:net';
import type { OAuthClientMetadataInput } from '@atproto/oauth-client-node';
import { LOGIN_PORTS } from '@ebbtide/sdk';
import { OPERATOR_SCOPE } from './scopes';

const METADATA_PATH = '/oauth-client-metadata.json';
const CALLBACK_PATH = '/v1/logins/callback';
export const CLIENT_KEY_ID = 'ebbtide-1';

export type ClientMetadata = OAuthClientMetadataInput & { client_id: string };

const COMMON = {
  // The widest scope that any sign-in requests.
  scope: OPERATOR_SCOPE,
  grant_types: ['authorization_code', 'refresh_token'],
  response_types: ['code'],
  dpop_bound_access_tokens: true,
} satisfies Partial<ClientMetadata>;

/** A PDS reads a client's metadata only from a public host name, with a certificate that it trusts. */
export function canBeConfidential(publicUrl: string, hasPrivateCa: boolean): boolean {
  const { hostname } = new URL(publicUrl);
  const isLocal =
    !hostname.includes('.') || /\.(test|local|localhost|invalid|example|internal)$/.test(hostname);
  return !hasPrivateCa && !isLocal && !isIP(hostname);
}

/** A confidential OAuth client, whose sessions a PDS lets last for years. It redirects the browser to the gateway. */
export function confidentialClient(publicUrl: string): ClientMetadata {
  const callback = publicUrl + CALLBACK_PATH;
  return {
    ...COMMON,
    client_id: publicUrl + METADATA_PATH,
    client_name: 'Ebbtide',
    client_uri: publicUrl,
    application_type: 'web',
    redirect_uris: [
      callback,
      ...LOGIN_PORTS.map((port) => `${callback}?port=${port}`),
      `${publicUrl}/callback`,
    ],
    token_endpoint_auth_method: 'private_key_jwt',
    token_endpoint_auth_signing_alg: 'ES256',
  };
}

/** A loopback OAuth client, which a PDS does not need to reach. Its sessions end after two weeks. */
export function loopbackClient(consolePort?: number): ClientMetadata {
  const callback = (port?: number): string => `http://127.0.0.1${port ? `:${port}` : ''}/callback`;
  return {
    ...COMMON,
    // A PDS accepts any port in a loopback redirect URI.
    client_id: `http://localhost?${new URLSearchParams({ redirect_uri: callback(), scope: COMMON.scope }).toString()}`,
    application_type: 'native',
    redirect_uris: [
      callback(),
      ...[...LOGIN_PORTS, ...(consolePort ? [consolePort] : [])].map((port) => callback(port)),
    ],
    token_endpoint_auth_method: 'none',
  };
}

/**
 * Both kinds of client list their redirect URIs in this order: the one with no port, one for each of `LOGIN_PORTS`, and
 * the console's.
 */
export function redirectUriOf({ redirect_uris }: ClientMetadata, to: number | 'console' | undefined): string {
  return redirect_uris[1 + [...LOGIN_PORTS, 'console'].findIndex((each) => each === to)] ?? redirect_uris[0];
}
