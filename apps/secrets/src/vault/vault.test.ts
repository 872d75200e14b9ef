import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Clock } from '@ebbtide/clock';
import { createAuthority, issue } from '@ebbtide/pki';
import { listen } from '@ebbtide/sockets';
import { afterAll, expect, it } from '@jest/globals';
import { Vault } from './vault';

const folder = mkdtempSync(join(tmpdir(), 'ebbtide-vault-'));
const vaultCaCert = join(folder, 'ca.crt');
let answer: [number, string];
const calls: string[] = [];
const server = createServer(
  ({ url = '' }, response) => (calls.push(url), response.writeHead(answer[0]).end(answer[1])),
);
await listen(server, { host: '127.0.0.1', port: 0 });
afterAll(() => {
  server.close();
  rmSync(folder, { recursive: true });
});

async function newCa() {
  const ca = await createAuthority('vault-ca');
  server.setSecureContext(await issue(ca, { hosts: ['127.0.0.1'], commonName: 'vault', usage: 'server' }));
  server.closeAllConnections();
  return ca.cert;
}
const token = (ttl: number): [number, string] => [
  200,
  JSON.stringify({ data: { policies: ['ebbtide'], renewable: true, ttl, creation_ttl: 100 } }),
];

writeFileSync(vaultCaCert, await newCa());
const vaultUrl = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
const vault = new Vault(
  { vaultUrl, vaultCaCert, vaultToken: 't' } as any,
  { warn: () => undefined } as any,
  { depend: () => undefined } as any,
  new Clock(),
);

it.each([
  [95, ['/v1/auth/token/lookup-self']],
  [85, ['/v1/auth/token/lookup-self', '/v1/auth/token/renew-self']],
])('with %d%% of its token left, calls %j', async (ttl, expected) => {
  answer = token(ttl);
  await vault.check();
  expect([calls.splice(0), vault.health]).toEqual([expected, { upSince: expect.any(Number) }]);
});

it('does not renew at every check a token that the vault will not lengthen', async () => {
  const renewals = async (ttl: number): Promise<number> => {
    answer = [200, JSON.stringify({ ...JSON.parse(token(ttl)[1]), auth: { lease_duration: ttl } })];
    await vault.check();
    return calls.splice(0).filter((path) => path.endsWith('renew-self')).length;
  };
  expect([await renewals(50), await renewals(49), await renewals(44)]).toEqual([1, 0, 1]);
});

it.each<[typeof answer, string]>([
  [[403, '{"errors":["permission denied"]}'], "The vault refuses the service's token."],
  [[200, '<html>hush'], 'The vault answered with status 502.'],
])('names the problem for the answer %j', async (given, problem) => {
  answer = given;
  await vault.check();
  expect(vault.health).toEqual({ problem });
});

it('does not treat a missing mount as an empty one', async () => {
  answer = [404, '{"errors":["no handler for route"]}'];
  await expect(vault.client.list('kv/metadata')).rejects.toThrow('status 404');
  answer = [404, '{"errors":[]}'];
  expect(await vault.client.list('kv/metadata')).toEqual([]);
});

it('follows the vault to a new CA, once the file is whole', async () => {
  answer = token(100);
  const ca = await newCa();
  writeFileSync(vaultCaCert, ca.slice(0, 100));
  await vault.check();
  expect(vault.health).toEqual({ problem: "The vault can't be reached." });
  writeFileSync(vaultCaCert, ca);
  await vault.check();
  expect([vault.ca, vault.health.problem]).toEqual([ca, undefined]);
});
