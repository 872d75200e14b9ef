import { generateKeyPairSync, randomUUID, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import type { AddressInfo, Server } from 'node:net';
import { text } from 'node:stream/consumers';
import { Clock } from '@ebbtide/clock';
import { AcmeServer, DnsServer } from '@ebbtide/pebble';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from '@jest/globals';
import { Acme } from './acme';
import { readCertificate } from './certificate';
import { AcmeError } from './retries';

type Fault = (request: http.IncomingMessage, response: http.ServerResponse) => unknown;

const ACCOUNT_KEY = generateKeyPairSync('ec', { namedCurve: 'P-256' })
  .privateKey.export({ type: 'pkcs8', format: 'pem' })
  .toString();
const NOW = Date.parse('2030-01-01T00:00:00Z');

const dns = await DnsServer.start();
const pebble = await AcmeServer.prepare();
const answers = new Map<string, string>();
const gateway = http.createServer(({ url = '' }, response) => {
  const answer = answers.get(url.replace('/.well-known/acme-challenge/', ''));
  response.writeHead(answer ? 200 : 404).end(answer);
});

/** The paths of the calls that reached the server. */
let calls: string[];
let faults: Record<string, Fault>;
let now: number;
let acme: Acme;

/** Passes calls on to pebble, except those for which a fault is set. */
const front = https.createServer(pebble.credential, (request, response) => {
  const path = request.url!.split('/')[1]!;
  calls.push(path);
  (faults[path] ?? forward())(request, response);
});

function forward(change = (body: string) => body, more = {}): Fault {
  return (request, response) => {
    const { url: path, method, headers } = request;
    const options = {
      host: '127.0.0.1',
      port: pebble.port,
      ca: pebble.ca,
      agent: false,
      path,
      method,
      headers,
    };
    request.pipe(
      https.request(options, async (answer) => {
        delete answer.headers['content-length'];
        response
          .writeHead(answer.statusCode!, { ...answer.headers, ...more })
          .end(change(await text(answer)));
      }),
    );
  };
}

function answering(status: number, headers = {}, body = '{"detail":"Not now"}'): Fault {
  return (_, response) =>
    response.writeHead(status, { 'content-type': 'application/problem+json', ...headers }).end(body);
}

const portOf = (server: Server) => (server.address() as AddressInfo).port;
const startPebble = () => pebble.start({ dns, httpPort: portOf(gateway), lifeSeconds: 3_600 });
const obtain = (host: string) =>
  acme.obtain(host, async ({ token, answer }) => void answers.set(token, answer));

/** Even when it is told not to, pebble now and then reuses a host's authorization, and then asks for no challenge. */
const newHost = () => `${randomUUID()}.example.test`;

function newAcme(settings = {}) {
  const clock = Object.assign(new Clock(), { now: () => now });
  const acmeDirectory = `https://127.0.0.1:${portOf(front)}/dir`;
  const all = { acmeDirectory, acmeCa: pebble.ca, acmeEmail: 'operator@example.test', ...settings };
  return new Acme(all, async () => ACCOUNT_KEY, clock);
}

beforeAll(async () => {
  for (const server of [gateway, front]) await once(server.listen(0, '127.0.0.1'), 'listening');
  await startPebble();
});
beforeEach(() => {
  [calls, faults, now] = [[], {}, NOW];
  acme = newAcme();
});
afterAll(async () => {
  await Promise.all([dns.stop(), pebble.stop()]);
  for (const server of [gateway, front]) server.close();
});

describe('with pebble', () => {
  it('obtains certificates side by side with one account, also for a host too long for a common name', async () => {
    const hosts = ['a.example.test', `${'b'.repeat(60)}.example.test`];
    const pairs = await Promise.all(hosts.map(obtain));
    const root = new X509Certificate(await pebble.root());
    for (const [index, pair] of pairs.entries()) {
      expect(readCertificate(pair, hosts[index]!, Date.now() + 1_000)).toMatchObject(pair);
      const [leaf, issuer] = pair.cert.split(/(?=-----BEGIN)/).map((pem) => new X509Certificate(pem));
      expect([leaf!.verify(issuer!.publicKey), issuer!.verify(root.publicKey)]).toEqual([true, true]);
    }
  });

  it('renews with a new key, after a restart of either side', async () => {
    const first = await obtain('a.example.test');
    acme = newAcme();
    expect((await obtain('a.example.test')).key).not.toBe(first.key);
    await startPebble();
    await expect(obtain('a.example.test')).rejects.toThrow(/account/i);
    expect((await obtain('a.example.test')).cert).toContain('BEGIN CERTIFICATE');
  });

  it("gives the server's reason when the host does not answer the challenge", async () => {
    await expect(acme.obtain('elsewhere.example.test', async () => undefined)).rejects.toMatchObject({
      kind: 'refused',
      message: expect.stringMatching(/elsewhere\.example\.test.*404/),
    });
  });

  it('does not blame the server if the challenge could not be published', async () => {
    const error = new Error('The hosting cluster is down.');
    await expect(acme.obtain(newHost(), () => Promise.reject(error))).rejects.toBe(error);
    expect(calls).not.toContain('chalZ');
  });

  it('does not trust a server whose certificate is from another CA', async () => {
    acme = newAcme({ acmeCa: await pebble.root() });
    await expect(obtain('a.example.test')).rejects.toMatchObject({ kind: 'unavailable' });
    expect(calls).toEqual([]);
  });
});

describe('with a server that misbehaves', () => {
  const retryAfter = (value: string) => ({ 'retry-after': value });

  it.each<[string, string, Fault, AcmeError['kind'], number, string]>([
    [
      '429 with seconds',
      'order-plz',
      answering(429, retryAfter('120')),
      'unavailable',
      NOW + 120_000,
      '429: Not now',
    ],
    [
      '429 with a date',
      'order-plz',
      answering(429, retryAfter('Tue, 01 Jan 2030 01:00:00 GMT')),
      'unavailable',
      NOW + 3_600_000,
      '429',
    ],
    [
      '429 for years',
      'order-plz',
      answering(429, retryAfter('999999999')),
      'unavailable',
      NOW + 30 * 86_400_000,
      '429',
    ],
    ['429 with no time', 'order-plz', answering(429, retryAfter('soon')), 'refused', 0, '429'],
    ['429 to a poll', 'my-order', answering(429, retryAfter('60')), 'unavailable', NOW + 60_000, '429'],
    [
      '503 to a finalization',
      'finalize-order',
      answering(503, retryAfter('60')),
      'unavailable',
      NOW + 60_000,
      '503',
    ],
    ['500 to a challenge', 'chalZ', answering(500, {}, '<html>'), 'unavailable', 0, 'answered 500'],
    ['a cut connection', 'dir', (request) => request.socket.destroy(), 'unavailable', 0, 'no usable answer'],
    ['a huge answer', 'dir', answering(200, {}, 'x'.repeat(2 ** 21)), 'unavailable', 0, 'no usable answer'],
    ['a redirect', 'dir', answering(302, { location: '/elsewhere' }), 'refused', 0, 'directory'],
    ['a refused order', 'order-plz', answering(403), 'refused', 0, 'Not now'],
  ])('makes no further call after %s', async (_, path, fault, kind, retryAt, message) => {
    faults[path] = fault;
    await expect(obtain(newHost())).rejects.toMatchObject({
      kind,
      retryAt,
      message: expect.stringContaining(message),
    });
    expect(calls.slice(calls.indexOf(path))).toEqual([path]);
  });

  it('orders for other hosts after a 429', async () => {
    faults['order-plz'] = answering(429, retryAfter('120'));
    await expect(obtain(newHost())).rejects.toThrow(AcmeError);
    faults = {};
    expect((await obtain('b.example.test')).cert).toContain('BEGIN CERTIFICATE');
  });

  it('makes no call for any host until the time that a 503 gave', async () => {
    faults['dir'] = answering(503, retryAfter('120'));
    await expect(obtain(newHost())).rejects.toThrow('503');
    [faults, now] = [{}, NOW + 119_000];
    await expect(obtain('b.example.test')).rejects.toMatchObject({ retryAt: NOW + 120_000 });
    expect(calls).toEqual(['dir']);
    now = NOW + 120_000;
    expect((await obtain('b.example.test')).cert).toContain('BEGIN CERTIFICATE');
  });

  it('does not poll an order before its Retry-After', async () => {
    faults['finalize-order'] = forward((body) => body.replace('"valid"', '"processing"'), retryAfter('600'));
    await expect(obtain(newHost())).rejects.toMatchObject({
      kind: 'unavailable',
      retryAt: NOW + 600_000,
    });
    expect(calls.at(-1)).toBe('finalize-order');
  });

  it('gives up on an order that stays pending', async () => {
    faults['my-order'] = forward((body) => ((now += 100_000), body.replace('"ready"', '"pending"')));
    await expect(obtain(newHost())).rejects.toThrow('did not finish the order in 3m');
  });

  it('answers no challenge but HTTP-01', async () => {
    faults['authZ'] = forward((body) => body.replace('http-01', 'http-99'));
    await expect(obtain(newHost())).rejects.toThrow('offers no HTTP-01 challenge');
  });
});
