import { randomUUID } from 'node:crypto';
import { writeState } from '@ebbtide/files';
import { NSID } from '@ebbtide/market';
import type { StackFolder } from './folder';
import { StackNetwork } from './network';
import type { LocalAccount, StackRecord } from './record';

/** The account `ebb-<name>.test` on the stack's PDS, made on first use and kept in the stack's record. */
export async function ensureAccount(
  folder: StackFolder,
  record: StackRecord,
  name: string,
): Promise<LocalAccount> {
  const known = record.accounts[name];
  if (known) return known;
  const pds = `http://${new StackNetwork(record.block).address('pds')}`;
  const account = (record.accounts[name] = await createAccount(pds, name, record.secrets.accounts));
  writeState(folder.record, record);
  return account;
}

/** Creates the account unless it exists. Each call creates another app password. */
export async function createAccount(pdsUrl: string, name: string, password: string): Promise<LocalAccount> {
  const call = async <T>(method: string, body: object, token?: string): Promise<T> => {
    const response = await fetch(`${pdsUrl}/xrpc/com.atproto.server.${method}`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(60_000),
    });
    if (!response.ok) throw new Error(`The PDS refused ${method} for ${name}: ${await response.text()}`);
    return (await response.json()) as T;
  };
  type Session = { did: string; accessJwt: string };
  const handle = `ebb-${name}.test`;
  // An interrupted start may have created the account without recording it.
  const { did, accessJwt } = await call<Session>('createAccount', {
    handle,
    password,
    email: `${name}@ebbtide.test`,
  }).catch((error: Error) =>
    call<Session>('createSession', { identifier: handle, password }).catch(() => Promise.reject(error)),
  );
  const made = await call<{ password: string }>(
    'createAppPassword',
    { name: `ebbtide-${randomUUID()}` },
    accessJwt,
  );
  return { did, appPassword: made.password };
}

/** Whether a bidder has published its offering on the stack's PDS since that time. */
export async function hasOfferedSince(record: StackRecord, did: string, time: number): Promise<boolean> {
  const query = new URLSearchParams({ repo: did, collection: NSID.offering, rkey: 'self' }).toString();
  const pds = new StackNetwork(record.block).address('pds');
  const response = await fetch(`http://${pds}/xrpc/com.atproto.repo.getRecord?${query}`, {
    signal: AbortSignal.timeout(60_000),
  });
  const { value } = (await response.json()) as { value?: { refreshedAt?: string } };
  return Date.parse(value?.refreshedAt ?? '') >= time;
}
