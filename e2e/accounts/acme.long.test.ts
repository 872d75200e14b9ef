import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { AcmeServer, DnsServer, freePort } from '@ebbtide/pebble';
import { GatewayClient } from '@ebbtide/sdk';
import { afterAll, expect, it } from '@jest/globals';
import { consentInBrowser, converse, queryPds } from '../support/oauth';
import { PUBLIC_NAME, sidePrograms } from '../support/public-name';
import { eventually, ROOT, sh, start } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const consent = consentInBrowser(PUBLIC_NAME);
const folder = join(stack.dir, 'acme');
const { serve, startPds } = sidePrograms(stack, folder);
const [dns, pebble] = [await DnsServer.start(), await AcmeServer.prepare()];
afterAll(() => Promise.all([dns.stop(), pebble.stop()]));
const [pds, leader, standby] = [4, 5, 6].map((index) => stack.network.bidderPort(index)) as [
  number,
  number,
  number,
];
const rootFile = join(folder, 'root');

const replica = async (main: number) => ({
  ...stack.secondGateway('', { main, tunnel: await freePort(), egress: await freePort() }),
  EBBTIDE_JOIN: stack.environmentOf('gateway')['EBBTIDE_JOIN'],
  EBBTIDE_PUBLIC_URL: `https://127.0.0.1:${standby}`,
  EBBTIDE_ADMISSION: 'open',
  EBBTIDE_ACME_HOST: PUBLIC_NAME,
  EBBTIDE_ACME_DIRECTORY: pebble.directory,
  EBBTIDE_ACME_CA: pebble.caFile,
  NODE_EXTRA_CA_CERTS: rootFile,
});

async function serialAt(port: number) {
  const socket = connect({ host: '127.0.0.1', port, servername: PUBLIC_NAME, ca: readFileSync(rootFile) });
  await once(socket, 'secureConnect');
  const { serialNumber } = socket.getPeerCertificate();
  socket.destroy();
  return serialNumber;
}

it('two replicas get a certificate by ACME and become a confidential client, while pinned clients keep working', async () => {
  mkdirSync(folder);
  // The standby answers the challenges of the leader's orders.
  await pebble.start({ dns, tlsPort: standby, lifeSeconds: 45 });
  writeFileSync(rootFile, await pebble.root());
  const pinned = { ...stack.env, EBB_URL: `https://127.0.0.1:${standby}` };
  const operator = new GatewayClient({
    url: pinned.EBB_URL,
    token: stack.env['EBB_TOKEN'],
    ca: stack.record.ca.cert,
  });
  const report = async () => (await operator.getAccount()).gatewayCertificate;

  const takingOver = { ...(await replica(leader)), EBBTIDE_PUBLIC_URL: `https://${PUBLIC_NAME}` };
  expect(
    await start(process.execPath, [join(ROOT, 'dist/gateway/main.js')], { env: takingOver }).done,
  ).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('would lock them out'),
  });

  await serve('gateway/main.js', standby, {
    ...(await replica(standby)),
    EBBTIDE_JOIN: `${stack.account}/none`,
  });
  await serve('gateway/main.js', leader, await replica(leader));
  expect(await report()).toEqual({ state: 'Failing', message: expect.stringContaining('no certificate') });
  expect((await operator.beginLogin({ account: stack.account })).url).toContain(
    'client_id=http%3A%2F%2Flocalhost',
  );

  await stack.whileStopped(['gateway'], async () => {
    await eventually(async () => expect((await report())?.state).toBe('Valid'));
    const first = await serialAt(standby);

    const account = await startPds(pds, rootFile);
    const env = { ...pinned, EBB_TOKEN: undefined, EBB_CONFIG: join(folder, 'ebb.json') };
    const login = converse({ env }, ['login', account.did], { BROWSER: 'true' });
    await consent(await login.until(/http:\S+request_uri\S+/), account);
    expect(await login.done).toMatchObject({ code: 0 });
    expect(queryPds(folder, 'select * from token where did = ?', account.did)).toMatchObject([
      { clientId: `https://${PUBLIC_NAME}:${standby}/oauth-client-metadata.json` },
    ]);
    const { authorizationExpiresAt } = JSON.parse(await sh('ebb', ['whoami', '-o', 'json'], { env }));
    expect(Math.round((Date.parse(authorizationExpiresAt) - Date.now()) / 86_400_000)).toBe(730);

    await eventually(async () => {
      const [one, other] = [await serialAt(leader), await serialAt(standby)];
      expect([one === first, one]).toEqual([false, other]);
    });
    await sh('ebb', ['account', 'delete', '--wait'], { env });

    await pebble.stop();
    await eventually(async () => expect((await report())?.message).toContain('The last order failed'));
    await expect(sh('ebb', ['doctor'], { env: pinned })).rejects.toThrow(
      /✗ Certificate.*The last order failed/,
    );
  });
});
