import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { listen } from '@ebbtide/sockets';
import { afterAll, describe, expect, it } from '@jest/globals';
import { workloadToken } from './workload-token';

const work = mkdtempSync(join(tmpdir(), 'ebbtide-token-'));
/** Its token is the subject that was asked for. */
const issuer = createServer(async (request, response) =>
  response.end(JSON.stringify({ token: ((await json(request)) as { sub: string }).sub })),
);
await listen(issuer, { host: '127.0.0.1', port: 0 });
afterAll(() => (issuer.close(), rmSync(work, { recursive: true })));

function tokenWith(config: object, script = '', tokenSeconds = 15) {
  const folder = mkdtempSync(join(work, 'guest-'));
  const [acceptFile, loginScript, url_path] = ['accept.json', 'login.sh', 'url'].map((name) =>
    join(folder, name),
  );
  const value = { subject: 'actx:{actx}:plc:{did-plc-key}:role:{role}', url_path, url_route: '/', ...config };
  const accepted = {
    accept: { uri: 'at://did:plc:alice/accept/1' },
    bid: { uri: 'at://did:plc:bob/bid/1' },
    vm: { value: { role: 'r' } },
    bid_config: { value },
  };
  writeFileSync(acceptFile, JSON.stringify(accepted));
  writeFileSync(loginScript, `#!/bin/sh\n${script}`, { mode: 0o755 });
  writeFileSync(url_path, `http://127.0.0.1:${(issuer.address() as AddressInfo).port}\n`);
  return workloadToken('us', { acceptFile, loginScript, tokenSeconds });
}

describe('a bidder with a login script, whose bid has no token_path', () => {
  const config = { to_issue: 'openbao-identity-oidc' };

  it('is asked through the script', async () => {
    expect(await tokenWith(config, 'echo "$1 for $2"')).toBe('token for us');
  });

  it('is not waited for while the script retries', async () => {
    await expect(tokenWith(config, 'exec sleep 600', 0.05)).rejects.toThrow('gave no token within 0.05s');
  });

  it('has failed if the script prints nothing', async () => {
    await expect(tokenWith(config)).rejects.toThrow('printed nothing');
  });
});

describe('a bidder that puts a token in a file', () => {
  const token_path = join(work, 'login');
  writeFileSync(token_path, 'login');

  it.each([
    ['team', 'actx:team:plc:alice:role:r'],
    [undefined, 'actx:bob:plc:alice:role:r'],
  ])('with the actx %s is asked for the subject %s', async (actx, subject) => {
    expect(await tokenWith({ to_issue: 'exchange', token_path, actx })).toBe(subject);
  });

  it('is not asked if it has issued the token beforehand', async () => {
    expect(await tokenWith({ to_issue: 'preissued-token', token_path })).toBe('login');
  });

  it('must name the file with the login', async () => {
    await expect(tokenWith({ to_issue: 'other' })).rejects.toThrow(
      'its to_issue is other, and it has no token_path',
    );
  });
});
