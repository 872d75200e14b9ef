import { Clock } from '@ebbtide/clock';
import { describe, expect, it } from '@jest/globals';
import type { Launch } from './driver';
import { GUEST_PATHS, Guests } from './guests';

const DID = `did:plc:${'a'.repeat(24)}`;

/** The secret that a guest is given, under a driver whose guests can or can't call the bidder. */
async function secretOf(issuerUrl: string | undefined, vm: Record<string, unknown>) {
  let files: Record<string, string> = {};
  const driver = { issuerUrl, boot: async (launch: Launch) => void (files = await launch.files()) };
  const issuer = { preissue: async () => 'one token' };
  const guests = new Guests({ account: { did: DID } } as any, driver as any, issuer, {} as any, new Clock());
  const contract = { accept: { uri: `at://${DID}/com.example.accept/1` } };
  await guests.boot(contract as any, {} as any, { records: { vm: { value: vm } }, login: 'the login' });
  return files[GUEST_PATHS.login];
}

describe("a guest's secret", () => {
  it('is the login only where the guest can call the bidder', async () => {
    expect(await secretOf('http://10.214.0.1:8471', { singleUseToken: true })).toBe('the login');
    expect(await secretOf(undefined, { singleUseToken: true })).toBe('one token');
  });

  it('is left out of user data if the requester does not say that a token works once', async () => {
    expect(await secretOf(undefined, {})).toBeUndefined();
  });
});
