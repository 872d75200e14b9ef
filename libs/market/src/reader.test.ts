import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Clock } from '@ebbtide/clock';
import { afterAll, beforeEach, expect, it } from '@jest/globals';
import { GuardedHttp } from '@ebbtide/guarded-http';
import * as z from 'zod';
import { MarketReader } from './reader';

const DID = `did:plc:${'a'.repeat(24)}`;
const Notes = { nsid: 'com.example.note', schema: z.object({}) };
let home: 'old' | 'new';
let listings: number;

/** A directory and two PDSs. The one that lacks the account relays an AppView's answer, as Bluesky's does. */
const server = createServer(({ url = '' }, response) => {
  const answer = (status: number, body: object) => void response.writeHead(status).end(JSON.stringify(body));
  if (url === `/${DID}`)
    return answer(200, { id: DID, service: [{ id: '#atproto_pds', serviceEndpoint: `${base}/${home}` }] });
  const hasRepo = url.startsWith(`/${home}/`);
  if (url.includes('listRecords')) {
    listings++;
    return hasRepo ? answer(200, { records: [] }) : answer(400, { error: 'InvalidRequest' });
  }
  return hasRepo && url.endsWith('rkey=present')
    ? answer(200, { cid: 'c', value: {} })
    : answer(400, { error: 'RecordNotFound' });
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const base: string = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
const newReader = () => new MarketReader(new GuardedHttp(['127.0.0.1/32']), base, new Clock());
beforeEach(() => void ([home, listings] = ['old', 0]));
afterAll(() => void server.close());

it('treats a record as absent if the PDS that holds the repository says so', async () => {
  const reader = newReader();
  expect(await reader.find(DID, Notes, 'present')).toMatchObject({ cid: 'c' });
  expect(listings).toBe(0);
  const absent = await Promise.all(['a', 'b', 'c', 'd'].map((key) => reader.find(DID, Notes, key)));
  expect(absent).toEqual(Array(4).fill(undefined));
});

it('does not believe an AppView that a record is absent after the account has moved, and then asks its new PDS', async () => {
  const reader = newReader();
  expect(await reader.find(DID, Notes, 'absent')).toBeUndefined();
  home = 'new';
  await expect(reader.find(DID, Notes, 'present')).rejects.toMatchObject({
    error: 'RepoNotFound',
    final: false,
  });
  expect(await reader.find(DID, Notes, 'present')).toMatchObject({ cid: 'c' });
});
