import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { issue } from '@ebbtide/pki';
import { expect, it } from '@jest/globals';
import { consentInBrowser, converse, queryPds } from '../support/oauth';
import { PUBLIC_NAME as NAME, sidePrograms } from '../support/public-name';
import { eventually, sh } from '../support/shell';
import { Stack } from '../support/stack';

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
const { serve, startPds } = sidePrograms(stack, folder);

it('with a public name and certificate, is a confidential OAuth client, as which node-market refreshes', async () => {
  mkdirSync(folder);
  const { cert, key } = await issue(stack.record.ca, {
    commonName: NAME,
    hosts: [NAME, '127.0.0.1'],
    usage: 'server',
  });
  for (const [name, text] of Object.entries({ cert, key })) writeFileSync(join(folder, name), text);
  const account = await startPds(pds, stack.env['EBB_CA_FILE']);
  const { did } = account;
  await serve('gateway/main.js', main, {
    ...stack.secondGateway('none', { main, tunnel, egress }),
    ...{ EBBTIDE_PUBLIC_URL: `https://${NAME}:${main}`, EBBTIDE_ADMISSION: 'open' },
    ...{
      EBBTIDE_TLS_CERT: join(folder, 'cert'),
      EBBTIDE_TLS_KEY: join(folder, 'key'),
      EBBTIDE_TLS_CA: undefined,
    },
  });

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
