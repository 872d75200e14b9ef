import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from '@jest/globals';
import { eventually, sh, start } from '../support/shell';
import { pod } from '../support/cluster';
import { ingress, path, visit } from '../support/ingress';
import { service } from '../support/node-pods';
import { EBB, Stack } from '../support/stack';

// The shared stack is the outside world: its PDS has the account, its bidder the guests, and its bridge the address.
const outside = await Stack.open();
const dir = mkdtempSync(join(tmpdir(), 'ebbtide-host-'));
const [http, main, tunnel, https] = [4, 5, 6, 7].map(
  (index) => `${outside.network.bridgeAddress}:${outside.network.bidderPort(index)}`,
);
const { did, appPassword } = outside.record.accounts['local']!;
const settings = {
  EBBTIDE_PUBLIC_URL: `https://${main}`,
  EBBTIDE_LISTEN: main,
  EBBTIDE_TUNNEL_LISTEN: tunnel,
  EBBTIDE_INGRESS_DOMAIN: 'single.localhost',
  EBBTIDE_INGRESS_LISTEN: http,
  EBBTIDE_INGRESS_TLS_LISTEN: https,
  EBBTIDE_ACCOUNTS: did,
  EBBTIDE_MARKET_BIDDER_DIDS: outside.record.accounts['bidder-1']!.did,
  EBBTIDE_PLC_URL: `http://${outside.network.address('plc')}`,
  EBBTIDE_ALLOWED_RANGES: '127.0.0.0/8',
};
const env = {
  ...outside.env,
  EBB_URL: `https://${main}`,
  EBB_CA_FILE: join(dir, 'run/pki/ca.crt'),
  KUBECONFIG: join(dir, 'kubeconfig'),
} as Record<string, string>;
const kubectl = (...args: string[]) => sh('kubectl', args, { env });
let server: ReturnType<typeof start>;

async function serve() {
  server = start(EBB, ['local', 'serve', '--dir', dir], { env: settings });
  await eventually(() => expect(server.output.stderr).toContain(`Serving at https://${main}.`));
}

afterAll(async () => {
  await sh(EBB, ['local', 'down', '--dir', dir]);
  await server.done;
  rmSync(dir, { recursive: true });
});

it("serves an outside account with an outside bidder's node, and keeps the node through a restart", async () => {
  await serve();
  await expect(sh('ebb', ['token', did], { env, input: 'wrong\n' })).rejects.toThrow(
    'That app password is wrong',
  );
  env['EBB_TOKEN'] = (await sh('ebb', ['token', did], { env, input: `${appPassword}\n` })).trim();
  await sh('ebb', ['cluster', 'create', 'single', '--wait'], { env });
  await sh('sh', ['-c', 'ebb kubeconfig single > "$KUBECONFIG"'], { env });
  const items = [
    pod('app', { script: 'echo hello | tee /tmp/index.html; httpd -p 8080 -h /tmp' }),
    service('app', 'app', [{ port: 80, targetPort: 8080 }]),
    ingress('app', [path('/', 'app')]),
  ];
  await sh('kubectl', ['apply', '-f', '-'], {
    env,
    input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
  });
  await kubectl('wait', '--for=condition=Ready', '--timeout=120s', 'pod/app');
  const guests = await outside.guests();
  expect(guests).toHaveLength(1);
  const { network } = outside;
  const ca = readFileSync(env['EBB_CA_FILE']!, 'utf8');
  const ports = {
    host: network.bridgeAddress,
    http: network.bidderPort(4),
    https: network.bidderPort(7),
    ca,
  };
  const url = await kubectl(
    'get',
    'ingress',
    'app',
    '-o',
    'jsonpath={.metadata.annotations.ebbtide\\.dev/url}',
  );
  expect(url).toMatch(new RegExp(`^https://app-\\w+\\.single\\.localhost:${ports.https}$`));
  expect(await visit(ports, url)).toMatchObject({ status: 200, body: 'hello\n' });

  expect(await server.stop()).toMatchObject({ code: 0 });
  expect(await sh(EBB, ['local', 'ps', '--dir', dir, '-o', 'json'])).toBe('[]\n');
  await serve();
  await eventually(async () => expect(await kubectl('logs', 'app')).toBe('hello\n'));
  expect(await outside.guests()).toEqual(guests);
  expect(await visit(ports, url)).toMatchObject({ status: 200, body: 'hello\n' });

  await sh(EBB, ['local', 'down', '--dir', dir]);
  expect(await outside.guests()).toEqual([]);
});
