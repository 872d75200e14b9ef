import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { issue } from '@ebbtide/pki';
import { isListening } from '@ebbtide/sockets';
import { afterAll, expect, it } from '@jest/globals';
import { postOf } from '../support/installation';
import { consentInBrowser, converse, queryPds } from '../support/oauth';
import { eventually, ROOT, sh, start } from '../support/shell';
import { Stack } from '../support/stack';

// A PDS refuses the names that are reserved for examples and tests. This one is kept out of the DNS.
const NAME = 'ebbtide.alt';
const stack = await Stack.open();
const consent = consentInBrowser(NAME);
const folder = join(stack.dir, 'confidential-client');
// The stack's block has room for more bidders than it runs.
const [pds, main, tunnel, egress] = [4, 5, 6, 7].map((index) => stack.network.bidderPort(index)) as [
  number,
  number,
  number,
  number,
];
const started: ReturnType<typeof start>[] = [];
afterAll(() => Promise.all(started.map(({ stop }) => stop())));

async function serve(program: string, port: number, env: object) {
  started.push(start(process.execPath, [join(ROOT, 'dist', program)], { env: { ...env } }));
  await eventually(async () => expect(await isListening({ host: '127.0.0.1', port })).toBe(true));
}

it('with a public name and certificate, is a confidential OAuth client, as which node-market refreshes', async () => {
  mkdirSync(folder);
  const { cert, key } = await issue(stack.record.ca, {
    commonName: NAME,
    hosts: [NAME, '127.0.0.1'],
    usage: 'server',
  });
  for (const [name, text] of Object.entries({ cert, key })) writeFileSync(join(folder, name), text);
  await serve('local-stack/pds.js', pds, {
    ...stack.environmentOf('pds'),
    ...{
      PDS_PORT: String(pds),
      PDS_DATA_DIRECTORY: folder,
      PDS_BLOBSTORE_DISK_LOCATION: join(folder, 'blobs'),
    },
    NODE_OPTIONS: `--require ${JSON.stringify(join(ROOT, 'e2e/fixtures/all-names-are-loopback.cjs'))}`,
    NODE_EXTRA_CA_CERTS: stack.env['EBB_CA_FILE'],
  });
  await serve('gateway/main.js', main, {
    ...stack.secondGateway('none', { main, tunnel, egress }),
    ...{ EBBTIDE_PUBLIC_URL: `https://${NAME}:${main}`, EBBTIDE_ADMISSION: 'open' },
    ...{
      EBBTIDE_TLS_CERT: join(folder, 'cert'),
      EBBTIDE_TLS_KEY: join(folder, 'key'),
      EBBTIDE_TLS_CA: undefined,
    },
  });
  const account = { handle: 'oakley.test', password: 'a long password', email: 'oakley@ebbtide.test' };
  const created = await fetch(
    `http://127.0.0.1:${pds}/xrpc/com.atproto.server.createAccount`,
    postOf(account),
  );
  const { did } = (await created.json()) as { did: string };
  expect(did).toMatch(/^did:/);

  const env = {
    ...stack.env,
    EBB_TOKEN: undefined,
    EBB_URL: `https://127.0.0.1:${main}`,
    EBB_CONFIG: join(folder, 'ebb.json'),
  };
  const login = converse({ env }, ['login', did], { BROWSER: 'true' });
  await consent(await login.until(/http:\S+request_uri\S+/), account);
  expect(await login.done).toMatchObject({ code: 0 });

  const sessions = () => queryPds(folder, 'select * from token where did = ?', did);
  const [{ clientId, clientAuth, currentRefreshToken }] = sessions();
  expect([clientId, JSON.parse(clientAuth).method]).toEqual([
    `https://${NAME}:${main}/oauth-client-metadata.json`,
    'private_key_jwt',
  ]);
  await eventually(() => expect(sessions()[0].currentRefreshToken).not.toBe(currentRefreshToken));
  await sh('ebb', ['account', 'delete', '--wait'], { env });
  expect(sessions()).toEqual([]);
});
