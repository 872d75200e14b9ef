import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect as connectHttp2 } from 'node:http2';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import { expect } from '@jest/globals';
import { ANNOTATIONS } from '@ebbtide/sdk';
import {
  ECHO_PORTS,
  ECHO_SERVER,
  ingress,
  ingressPortsOf,
  open,
  path,
  untilEvent,
  untilUrl,
  visit,
} from '../support/ingress';
import { lane, topic } from '../support/lanes';
import { nodeDeployment, service } from '../support/node-pods';
import { eventually } from '../support/shell';
import type { Stack } from '../support/stack';

const NGINX = 'nginx.ingress.kubernetes.io';
const sha256 = (data: Buffer) => createHash('sha256').update(data).digest('hex');

export function servingScenarios(stack: Stack) {
  const it = lane(stack, 'served');
  const ports = ingressPortsOf(stack);
  let url: string;
  const host = () => new URL(url).hostname;
  const echo = async (target: string, options = {}) => JSON.parse((await visit(ports, target, options)).body);
  const untilStatus = (target: string, status: number) =>
    eventually(async () => expect((await visit(ports, target)).status).toBe(status));
  const session = () =>
    connectHttp2(`https://${ports.host}:${ports.https}`, { servername: host(), ca: ports.ca });
  const raw = (request: string) => {
    const socket = connect(ports.http, ports.host);
    socket.write(request);
    return text(socket);
  };

  topic('an Ingress', () => {
    it('gets an HTTPS address at once, and holds a request until its first pod is ready', async (cluster) => {
      await cluster.apply(
        service('web', 'web', ECHO_PORTS),
        ingress('web', [path('/', 'web'), path('/echo.Echo', 'web', 'Prefix', 81)]),
      );
      url = await untilUrl(cluster, 'web');
      expect(host()).toMatch(/^web-[0-9a-f]{24}\.apps\.localhost$/);
      expect(await cluster.get('ingress', 'web')).toMatchObject({
        spec: { ingressClassName: 'ebbtide' },
        status: { loadBalancer: { ingress: [{ hostname: host() }] } },
      });
      expect(await stack.api.listUrls(cluster.name)).toEqual([
        { kind: 'Ingress', namespace: 'default', name: 'web', url },
      ]);
      const held = visit(ports, `${url}/a?b=c`);
      await cluster.apply(nodeDeployment('web', 2, ECHO_SERVER));
      const { status, headers, body } = await held;
      expect([status, headers['set-cookie'], JSON.parse(body).url]).toEqual([200, ['a=1', 'b=2'], '/a?b=c']);
      await cluster.kubectl('rollout', 'status', 'deployment/web');
    });

    it("tells the pod who the client is, and drops the client's own claims", async () => {
      const forged = {
        'x-forwarded-for': '192.0.2.1',
        x_forwarded_for: '192.0.2.1',
        forwarded: 'for=192.0.2.1',
        'x-forwarded-user': 'root',
        'x-real-ip': '192.0.2.1',
      };
      const { headers } = await echo(url, {
        headers: { ...forged, connection: 'x-forwarded-for, x-hop', 'x-hop': '1', 'x-own': '2' },
      });
      expect(headers).toEqual({
        host: new URL(url).host,
        connection: 'keep-alive',
        'x-own': '2',
        'x-real-ip': '127.0.0.1',
        'x-forwarded-for': '127.0.0.1',
        'x-forwarded-host': new URL(url).host,
        'x-forwarded-proto': 'https',
        'x-forwarded-port': String(ports.https),
      });
      expect((await echo(`http://${host()}`)).headers).toMatchObject({
        'x-forwarded-proto': 'http',
        'x-forwarded-port': '80',
      });
    });

    it('carries small, large and streamed bodies', async () => {
      for (const body of [randomBytes(100), randomBytes(5 * 2 ** 20)])
        for (const headers of [{}, { 'transfer-encoding': 'chunked' }])
          expect((await echo(url, { method: 'POST', body, headers })).sha256).toBe(sha256(body));
      const request = open(ports, `${url}/duplex`, { method: 'POST' });
      request.write('first');
      const [response] = await once(request, 'response');
      const chunks = response[Symbol.asyncIterator]();
      expect(String((await chunks.next()).value)).toBe('first');
      request.end('second');
      expect(String((await chunks.next()).value)).toBe('second');
      expect((await chunks.next()).done).toBe(true);
    });

    it('carries HTTP/2 and gRPC, with trailers', async () => {
      const client = session();
      const body = randomBytes(300_000);
      const post = client
        .request({ ':authority': host(), ':method': 'POST', ':path': '/', cookie: ['a=1', 'b=2'] })
        .end(body);
      expect(JSON.parse(await text(post))).toMatchObject({
        sha256: sha256(body),
        headers: { host: host(), cookie: 'a=1; b=2' },
      });

      const call = (method: string) =>
        client.request({
          ':authority': host(),
          ':method': 'POST',
          ':path': `/echo.Echo/${method}`,
          'content-type': 'application/grpc',
          te: 'trailers',
        });
      const chat = call('Chat');
      const ending = once(chat, 'trailers');
      expect((await once(chat, 'response'))[0]).toMatchObject({ ':status': 200, 'seen-te': 'trailers' });
      for (const message of ['one', 'two']) {
        chat.write(message);
        expect(String((await once(chat, 'data'))[0])).toBe(message);
      }
      chat.end();
      expect((await ending)[0]).toMatchObject({ 'grpc-status': '0' });
      expect((await once(call('Missing').end().resume(), 'trailers'))[0]).toMatchObject({
        'grpc-status': '12',
      });
      client.close();
    });

    it('carries a WebSocket, and upgrades to nothing else', async () => {
      const headers = {
        connection: 'Upgrade',
        upgrade: 'websocket',
        'sec-websocket-key': 'dGhlIHNhbXBsZSBub25jZQ==',
      };
      const [response, socket] = await once(open(ports, url, { headers }).end(), 'upgrade');
      expect(response.headers['sec-websocket-accept']).toBe('s3pPLMBiTxaQ9kYGzzhZRbK+xOo=');
      socket.write('frame');
      expect(String((await once(socket, 'data'))[0])).toBe('frame');
      socket.destroy();
      expect((await visit(ports, 'http://unknown.test/', { headers })).status).toBe(404);
      expect(
        (await echo(`http://${host()}`, { headers: { ...headers, upgrade: 'h2c' } })).headers.upgrade,
      ).toBeUndefined();
    });

    it('refuses malformed and huge requests, and serves the next', async () => {
      const head = (more: string, target = '/') =>
        `POST ${target} HTTP/1.1\r\nhost: ${host()}\r\nconnection: close\r\n${more}\r\n`;
      const refusals: [string, number][] = [
        [head('content-length: 1\r\ntransfer-encoding: chunked\r\n'), 400],
        [head('content-length: 1\r\ncontent-length: 2\r\n'), 400],
        [head('transfer-encoding: gzip, chunked\r\n'), 501],
        [head(`content-length: ${2 ** 31}\r\n`), 413],
        [head(`x: ${'x'.repeat(33_000)}\r\n`), 431],
        [head('', '/a/%2e%2e/b'), 400],
        [head('', `http://${host()}/`), 400],
        ['GET / HTTP/1.0\r\n\r\n', 400],
        ['\x16\x03\x01 not HTTP\r\n\r\n', 400],
      ];
      for (const [request, status] of refusals) expect(await raw(request)).toMatch(`HTTP/1.1 ${status} `);
      const get = `GET / HTTP/1.1\r\nhost: ${host()}\r\n\r\n`;
      expect((await raw(get + get + head(''))).match(/HTTP\/1.1 200/g)).toHaveLength(3);
      const tls = connectTls({
        host: ports.host,
        port: ports.https,
        servername: host(),
        ca: ports.ca,
        ALPNProtocols: ['h2'],
      });
      await once(
        tls
          .on('error', () => undefined)
          .end('not HTTP/2, and long enough to show it')
          .resume(),
        'close',
      );
      expect((await visit(ports, url)).status).toBe(200);
    });

    it('sends a request that reached a pod only once, and passes no broken response off as whole', async (cluster) => {
      await cluster.kubectl('scale', 'deployment/web', '--replicas=1');
      await eventually(async () => expect((await cluster.get('pods')).items).toHaveLength(1));
      for (const method of ['GET', 'POST']) {
        // The first request leaves a connection open for the second.
        await visit(ports, url);
        expect((await visit(ports, `${url}/crash-${method}`, { method })).status).toBe(502);
        expect((await visit(ports, `${url}/seen/crash-${method}`)).body).toBe('1');
      }
      expect((await visit(ports, `${url}/garbage`)).status).toBe(502);
      await expect(visit(ports, `${url}/cut`)).rejects.toThrow('aborted');
      const client = session();
      await expect(text(client.request({ ':authority': host(), ':path': '/cut' }))).rejects.toThrow(
        'NGHTTP2_INTERNAL_ERROR',
      );
      client.close();
    });

    it('drops no request in a rolling update', async (cluster) => {
      const [statuses, pods] = [new Set(), new Set()];
      let isOver = false;
      const client = async (method: string) => {
        while (!isOver) {
          const { status, body } = await visit(ports, url, {
            method,
            body: method === 'POST' ? 'body' : undefined,
          });
          statuses.add(status);
          if (status === 200) pods.add(JSON.parse(body).pod);
          await new Promise((resolve) => setTimeout(resolve, 20));
        }
      };
      const clients = Promise.all(['GET', 'POST'].map(client));
      await cluster.kubectl('rollout', 'restart', 'deployment/web');
      await cluster.kubectl('rollout', 'status', 'deployment/web');
      await eventually(async () =>
        expect([(await cluster.get('pods')).items.length, pods.size]).toEqual([1, 2]),
      );
      isOver = true;
      await clients;
      expect([...statuses]).toEqual([200]);
    });

    it("stays closed under another controller's annotation, also for its sibling's address", async (cluster) => {
      const admin = (annotations: object) => ingress('admin', [path('/admin', 'web')], { annotations });
      await cluster.apply(admin({ [`${NGINX}/auth-type`]: 'basic' }));
      expect(await untilEvent(cluster, 'admin', 'RouteClosed')).toContain(`${NGINX}/auth-type`);
      for (const target of [`${await untilUrl(cluster, 'admin')}/admin`, `${url}/admin/x`, `${url}//%61dmin`])
        await untilStatus(target, 403);
      await untilStatus(`${url}/administrator`, 200);
      await cluster.apply(
        admin({ [`${NGINX}/auth-type`]: 'basic', [ANNOTATIONS.ignoreAnnotations]: `${NGINX}/auth-type` }),
      );
      await untilStatus(`${url}/admin`, 200);
      await cluster.apply(admin({ [`${NGINX}/whitelist-source-range`]: '192.0.2.0/24' }));
      await untilStatus(`${url}/admin`, 403);
      await cluster.apply(
        admin({ [`${NGINX}/whitelist-source-range`]: '127.0.0.1', [`${NGINX}/ssl-redirect`]: 'true' }),
      );
      await untilStatus(`${url}/admin`, 200);
      expect((await visit(ports, `http://${host()}/admin?a`)).headers.location).toBe(`${url}/admin?a`);
    });

    it('reports a missing Service, a bad certificate and a conflict, and spoils no other route', async (cluster) => {
      const data = { 'tls.crt': btoa('not'), 'tls.key': btoa('PEM') };
      const tls = [{ hosts: ['shop.test'], secretName: 'broken' }];
      await cluster.apply(
        { apiVersion: 'v1', kind: 'Secret', type: 'kubernetes.io/tls', metadata: { name: 'broken' }, data },
        ingress('shop', [path('/', 'web'), path('/gone', 'absent')], { host: 'shop.test', spec: { tls } }),
        ingress('shop-again', [path('/', 'web')], { host: 'shop.test' }),
      );
      expect(await untilEvent(cluster, 'shop', 'BackendNotFound')).toContain('Service absent does not exist');
      expect(await untilEvent(cluster, 'shop', 'BadCertificate')).toContain(
        'Secret broken is not used for shop.test',
      );
      expect(await untilEvent(cluster, 'shop-again', 'Conflict')).toContain('default/shop');
      const shop = await untilUrl(cluster, 'shop');
      await untilStatus(shop, 200);
      await untilStatus(`${shop}/gone`, 503);
      await untilStatus('http://shop.test/', 404);
    });

    it('is served only while it names our class', async (cluster) => {
      const setClass = (name: string | null) =>
        cluster.kubectl(
          'patch',
          'ingress/web',
          '--type=merge',
          '-p',
          JSON.stringify({ spec: { ingressClassName: name } }),
        );
      for (const name of ['nginx', null]) {
        await setClass(name);
        await untilStatus(url, 404);
        await eventually(async () => {
          const { metadata, status } = await cluster.get('ingress', 'web');
          expect([metadata.annotations[ANNOTATIONS.url], status.loadBalancer]).toEqual([undefined, {}]);
        });
        if (!name) await untilEvent(cluster, 'web', 'NoIngressClass');
        await setClass('ebbtide');
        expect(await untilUrl(cluster, 'web')).toBe(url);
        await untilStatus(url, 200);
      }
      await cluster.delete();
      await eventually(async () => expect(await cluster.hosted('routes,domains')).toEqual([]));
    });
  });
}
