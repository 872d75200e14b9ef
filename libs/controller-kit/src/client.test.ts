import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { fenced } from '@ebbtide/concurrency';
import { createAuthority, issue } from '@ebbtide/pki';
import { listen } from '@ebbtide/sockets';
import { afterAll, beforeEach, describe, expect, it } from '@jest/globals';
import { KubeClient } from './client';
import { ConfigMaps } from './kinds';

type Answer = [status: number, body: string, headers?: Record<string, string>];

let answers: Answer[];
let bodies: string[];
let urls: string[];
const ca = await createAuthority('test-ca');
const server = createServer(
  await issue(ca, { hosts: ['127.0.0.1'], commonName: 'api', usage: 'server' }),
  (request, response) =>
    void text(request).then((sent) => {
      bodies.push(sent);
      urls.push(request.url!);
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

beforeEach(() => void ([answers, bodies, urls] = [[], [], []]));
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
  ])('escapes %j so that a YAML parser accepts it', async (note, escaped) => {
    await api.apply(ConfigMaps, { metadata, data: { note } }, 'test');
    expect(bodies).toEqual([expect.stringContaining(`{"note":"${escaped}"}`)]);
  });
});

describe('a 429', () => {
  const throttled = (seconds: string): Answer => [429, 'Too many requests.\n', { 'retry-after': seconds }];

  it('from flow control is waited out, and the call is sent again', async () => {
    answers = [throttled('1'), [201, '{"made":true}']];
    const startedAt = performance.now();
    expect(await api.create(ConfigMaps, { metadata })).toEqual({ made: true });
    expect(performance.now() - startedAt).toBeGreaterThan(900);
    expect(bodies).toEqual([bodies[0], bodies[0]]);
  });

  it("is thrown if the call's time runs out first", async () => {
    answers = [throttled('32')];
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

describe('a get', () => {
  it('returns undefined if the server says that the object does not exist', async () => {
    answers = [[404, '{"details":{"name":"notes"}}']];
    expect(await api.get(ConfigMaps, metadata)).toBeUndefined();
    expect(urls).toEqual(['/api/v1/namespaces/shop/configmaps/notes']);
  });

  it.each<Answer>([
    [404, '{"details":{}}'],
    [404, '404 page not found'],
    [500, '{"details":{"name":"notes"}}'],
  ])('throws for %d %s, which leaves it unknown whether the object exists', async (status, body) => {
    answers = [[status, body]];
    await expect(api.get(ConfigMaps, metadata)).rejects.toMatchObject({ status, absent: false });
  });
});

describe('a list', () => {
  const firstPage: Answer = [200, '{"items":[{"n":1}],"metadata":{"resourceVersion":"7","continue":"next"}}'];

  it('joins its pages', async () => {
    answers = [firstPage, [200, '{"items":[{"n":2}],"metadata":{"resourceVersion":"7"}}']];
    expect(await api.list(ConfigMaps)).toEqual({ items: [{ n: 1 }, { n: 2 }], resourceVersion: '7' });
    expect(urls).toEqual(['/api/v1/configmaps?limit=500', '/api/v1/configmaps?limit=500&continue=next']);
  });

  it('throws if a later page fails, and does not return a part', async () => {
    answers = [firstPage, [500, '{}']];
    await expect(api.list(ConfigMaps)).rejects.toMatchObject({ status: 500 });
  });

  const expired: Answer = [410, '{"reason":"Expired","metadata":{"continue":"inconsistent"}}'];

  it('starts again when its continue token has expired, and keeps nothing of the old snapshot', async () => {
    answers = [firstPage, expired, [200, '{"items":[{"n":3}],"metadata":{"resourceVersion":"9"}}']];
    expect(await api.list(ConfigMaps)).toEqual({ items: [{ n: 3 }], resourceVersion: '9' });
    expect(urls[2]).toBe(urls[0]);
  });

  it('throws if the token expires a second time', async () => {
    answers = [firstPage, expired, firstPage, expired];
    await expect(api.list(ConfigMaps)).rejects.toMatchObject({ status: 410 });
  });

  it("waits while the server's watch cache is being filled", async () => {
    answers = [
      [429, '{"message":"storage is (re)initializing"}', { 'retry-after': '1' }],
      [200, '{"items":[{"n":1}],"metadata":{"resourceVersion":"7"}}'],
    ];
    expect((await api.list(ConfigMaps, { labelSelector: 'a' })).items).toEqual([{ n: 1 }]);
  });
});

it.each([
  ['an ERROR event', '{"type":"ERROR","object":{"code":410}}', { status: 410 }],
  ['a line that is not JSON', '{"type":', { name: 'SyntaxError' }],
])('a watch yields its events, and then throws at %s', async (_, line, error) => {
  answers = [[200, `{"type":"ADDED","object":{}}\n${line}\n`]];
  const events = api.watch(ConfigMaps, {}, '7', new AbortController().signal);
  expect((await events.next()).value).toEqual({ type: 'ADDED', object: {} });
  await expect(events.next()).rejects.toMatchObject(error);
});

it('a former leader can still read, but sends no write', async () => {
  const fail = () => {
    throw new Error('not the leader');
  };
  await expect(fenced(fail, () => api.create(ConfigMaps, { metadata }))).rejects.toThrow('not the leader');
  expect(await fenced(fail, () => api.get(ConfigMaps, metadata))).toEqual({});
  expect(urls).toHaveLength(1);
});
