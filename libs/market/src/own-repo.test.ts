import { once } from 'node:events';
import { createServer } from 'node:http';
import { Clock } from '@ebbtide/clock';
import { afterEach, expect, it, jest } from '@jest/globals';
import { GuardedHttp } from '@ebbtide/guarded-http';
import { OwnRepo } from './own-repo';
import { MarketReader } from './reader';
import { Bids } from './records';
import { PasswordSession } from './session';

const DID = `did:plc:${'a'.repeat(24)}`;
afterEach(() => void jest.restoreAllMocks());

it.each([
  ['Retry-After', () => '30'],
  ['RateLimit-Reset', () => String(Math.floor(Date.now() / 1_000) + 30)],
])('leaves a PDS that answered 429 alone for as long as its %s says', async (header, value) => {
  let writes = 0;
  const pds = createServer(({ url }, response) => {
    const document = { id: DID, service: [{ id: '#atproto_pds', serviceEndpoint: base }] };
    if (url === `/${DID}`) return void response.end(JSON.stringify(document));
    if (url!.endsWith('createSession'))
      return void response.end(JSON.stringify({ did: DID, accessJwt: 't' }));
    response.writeHead(++writes === 1 ? 429 : 200, { [header]: value() }).end('{}');
  });
  await once(pds.listen(0, '127.0.0.1').unref(), 'listening');
  const base: string = `http://127.0.0.1:${(pds.address() as any).port}`;
  const reader = new MarketReader(new GuardedHttp(['127.0.0.1/32']), base, new Clock());
  const repo = new OwnRepo(DID, new PasswordSession(reader, DID, 'password'), new Clock());
  const now = Date.now();
  const clock = jest.spyOn(Date, 'now').mockReturnValue(now);

  await expect(repo.delete('a.b.c', 'key')).rejects.toMatchObject({ status: 429, final: false });
  clock.mockReturnValue(now + 28_000);
  await expect(repo.delete('a.b.c', 'key')).rejects.toThrow(/asked us to wait until/);
  expect(writes).toBe(1);
  clock.mockReturnValue(now + 30_000);
  await repo.delete('a.b.c', 'key');
  expect(writes).toBe(2);
  pds.close();
});

it('reads nothing from a PDS that answered a read with 429, and takes that for no answer', async () => {
  let reads = 0;
  const pds = createServer(({ url }, response) => {
    if (url === `/${DID}`)
      return void response.end(
        JSON.stringify({ id: DID, service: [{ id: '#atproto_pds', serviceEndpoint: base }] }),
      );
    response.writeHead((reads++, 429), { 'retry-after': '30' }).end('{}');
  });
  await once(pds.listen(0, '127.0.0.1').unref(), 'listening');
  const base: string = `http://127.0.0.1:${(pds.address() as any).port}`;
  const reader = new MarketReader(new GuardedHttp(['127.0.0.1/32']), base, new Clock());
  await expect(reader.find(DID, Bids, 'key')).rejects.toMatchObject({ status: 429 });
  await expect(reader.list(DID, Bids)).rejects.toThrow(/asked us to wait until/);
  expect(reads).toBe(1);
  pds.close();
});
