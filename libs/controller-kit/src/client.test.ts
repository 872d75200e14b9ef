import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { createAuthority, issue } from '@ebbtide/pki';
import { listen } from '@ebbtide/sockets';
import { afterAll, beforeEach, describe, expect, it } from '@jest/globals';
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

describe('a 429', () => {
  const shed = (seconds: string): Answer => [429, 'Too many requests.\n', { 'retry-after': seconds }];

  it('from flow control is waited out, and the call is sent again', async () => {
    answers = [shed('1'), [201, '{"made":true}']];
    const startedAt = performance.now();
    expect(await api.create(ConfigMaps, { metadata })).toEqual({ made: true });
    expect(performance.now() - startedAt).toBeGreaterThan(900);
    expect(bodies).toEqual([bodies[0], bodies[0]]);
  });

  it("is thrown if the call's time runs out first", async () => {
    answers = [shed('32')];
    await expect(api.call('GET', '/api', { signal: AbortSignal.timeout(1_000) })).rejects.toMatchObject({
      status: 429,
    });
  });

  it.each<[string, Answer]>([
    ['from a disruption budget', [429, '{"message":"Cannot evict pod"}', { 'retry-after': '10' }]],
    ['that gives no time', [429, 'Too many requests.\n']],
  ])('%s is thrown at once', async (_, answer) => {
    answers = [answer];
    await expect(api.call('POST', '/api', { body: {} })).rejects.toMatchObject({ status: 429 });
    expect(bodies).toHaveLength(1);
  });
});
