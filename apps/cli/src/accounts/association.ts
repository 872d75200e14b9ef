import type { GatewayClient } from '@ebbtide/sdk';
import { progress } from '../output';
import { askFor } from '../prompts';
import { pollFor } from '../waiting';

const LIMIT_MS = 20_000;

/**
 * Links the account to the operator, so that bidders who trust the operator also serve the account. The account adds
 * the operator to its DID document, and the operator then publishes an endorsement of the account.
 */
export async function associate(gateway: GatewayClient, account: string, timeout: string): Promise<void> {
  const { state, alias = '', operator } = await gateway.associate();
  if (state === 'not-needed') return progress('The operator needs no association.');
  if (state === 'needs-alias') await addAlias(account, alias);
  await pollFor(
    { wait: true, timeout },
    "the operator's endorsement",
    async () => (await gateway.getAssociation()).state === 'associated',
  );
  progress(`You are associated with ${operator ?? 'the operator'}.`);
}

/**
 * Whoever can change a DID document controls the account. So the CLI resolves the PDS itself, and sends the password
 * and the emailed code only there, never to the gateway.
 */
async function addAlias(did: string, alias: string): Promise<void> {
  if (!did.startsWith('did:plc:'))
    throw new Error(`Add ${alias} to alsoKnownAs in your did.json, and run this again.`);
  const directory = process.env['EBB_PLC_URL'] || 'https://plc.directory';
  const { alsoKnownAs, services } = await call<{
    alsoKnownAs: string[];
    services: Record<string, { endpoint: string }>;
  }>(new URL(`/${did}/data`, directory));
  const pds = new URL(services['atproto_pds']?.endpoint ?? '');
  if (pds.protocol !== 'https:' && directory.startsWith('https:'))
    throw new Error(`Your PDS, ${pds.origin}, has no TLS.`);
  const xrpc = <T>(method: string, body?: object, token?: string): Promise<T> =>
    call<T>(new URL(`/xrpc/com.atproto.${method}`, pds), { body, token });

  progress(
    `This adds ${alias} to your DID document. Your PDS, ${pds.origin}, needs your main password, and will email you a code.`,
  );
  const signIn = { identifier: did, password: await askFor("account's password", 'secret') };
  type Session = { accessJwt: string; refreshJwt: string };
  const session = await xrpc<Session>('server.createSession', signIn).catch(async (error: Error) => {
    if (error.cause !== 'AuthFactorTokenRequired') throw error;
    return xrpc<Session>('server.createSession', {
      ...signIn,
      authFactorToken: await askFor('sign-in code that was mailed'),
    });
  });
  try {
    await xrpc('identity.requestPlcOperationSignature', undefined, session.accessJwt);
    progress('The code is on its way.');
    const change = { token: await askFor('code'), alsoKnownAs: [...new Set([...alsoKnownAs, alias])] };
    const signed = await xrpc<object>('identity.signPlcOperation', change, session.accessJwt);
    await xrpc('identity.submitPlcOperation', signed, session.accessJwt);
  } finally {
    await xrpc('server.deleteSession', undefined, session.refreshJwt).catch(() => undefined);
  }
}

/** Sends a GET, or a POST if `post` is given. An error's `cause` is the server's error code. */
async function call<T>(url: URL, post?: { body?: object; token?: string }): Promise<T> {
  const headers = {
    ...(post?.token && { authorization: `Bearer ${post.token}` }),
    ...(post?.body && { 'content-type': 'application/json' }),
  };
  const [method, body] = post ? ['POST', JSON.stringify(post.body)] : ['GET'];
  const signal = AbortSignal.timeout(LIMIT_MS);
  const response = await fetch(url, { method, headers, body, redirect: 'error', signal }).catch(
    (cause: unknown) => {
      throw new Error(`Can't reach ${url.origin}.`, { cause });
    },
  );
  const answer = (await response.json().catch(() => ({}))) as { error?: string; message?: string };
  if (response.ok) return answer as T;
  throw new Error(`${url.origin} refused: ${answer.message ?? response.status}`, { cause: answer.error });
}
