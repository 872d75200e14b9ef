import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterAll, beforeEach, describe, expect, it } from '@jest/globals';
import { listen } from '@ebbtide/host';
import { createAuthority, issue } from '@ebbtide/pki';
import { KubeClient } from './client';
import { ConfigMaps } from './kinds';

type Answer = [status: number, body: string, headers?: Record<string, string>];

let answers: Answer[];
let bodies: string[];
const ca = await createAuthority('test-ca');
const server = createServer(
  await issue(ca, { hosts: ['127.0.0.1'], commonName: 'api', usage: 'server' }),
  (request, response) =>
    void text(request).then((sent) => {
      bodies.push(sent);
      const [status, body, headers] = answers.shift() ?? [200, '{}'];
      response.writeHead(status, headers).end(body);
    }),
);
await listen(server, { host: '127.0.0.1', port: 0 });
const api = new KubeClient({
  server: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
  ca: ca.cert,
});
const metadata = { namespace: 'shop', name: 'notes' };

beforeEach(() => void ([answers, bodies] = [[], []]));
afterAll(() => {
  api.close();
  server.close();
});

describe('an apply', () => {
  it.each([
    ['a\x7f\x85\x9bb', String.raw`a\u007f\u0085\u009bb`],
    ['a \u2028 b', String.raw`a \u2028 b`],
    ['\ufffe\uffff', String.raw`\ufffe\uffff`],
    ['cut 🌊'.slice(0, -1), 'cut \ufffd'],
    ['é 🌊', 'é 🌊'],
    [String.raw`\ud83c`, String.raw`\\ud83c`],
  ])('spells %j so that a YAML parser takes it', async (note, spelled) => {
    await api.apply(ConfigMaps, { metadata, data: { note } }, 'test');
    expect(bodies).toEqual([expect.stringContaining(`{"note":"${spelled}"}`)]);
  });
});
