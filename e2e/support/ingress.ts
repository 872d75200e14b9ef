import { readFileSync } from 'node:fs';
import * as http from 'node:http';
import * as https from 'node:https';
import { text } from 'node:stream/consumers';
import { expect } from '@jest/globals';
import { ANNOTATIONS } from '@ebbtide/sdk';
import type { TestCluster } from './cluster';
import type { Installation } from './installation';
import { eventually } from './shell';
import type { Stack } from './stack';

/** Where an installation serves Ingresses. Tests connect there, and never resolve a host name. */
export interface IngressPorts {
  host: string;
  http: number;
  https: number;
  ca: string;
}

export function ingressPortsOf({ network, env }: Stack): IngressPorts {
  const ca = readFileSync(env['EBB_CA_FILE']!, 'utf8');
  return { host: '127.0.0.1', http: network.port('ingress'), https: network.port('ingress-tls'), ca };
}

export interface Visit {
  method?: string;
  headers?: http.OutgoingHttpHeaders;
  body?: string | Buffer;
  agent?: http.Agent;
  ca?: string;
  signal?: AbortSignal;
}

/** Starts a request. Its path is sent as it is written. */
export function open(ports: IngressPorts, url: string, { headers, ...options }: Omit<Visit, 'body'> = {}) {
  const [, scheme, authority, path] = /^(\w+):\/\/([^/]+)(.*)$/.exec(url)!;
  const common = {
    host: ports.host,
    path: path || '/',
    agent: false,
    headers: { host: authority, ...headers },
  };
  return scheme === 'https'
    ? https.request({
        ...common,
        port: ports.https,
        servername: authority!.split(':')[0],
        ca: ports.ca,
        ...options,
      })
    : http.request({ ...common, port: ports.http, ...options });
}

export async function visit(ports: IngressPorts, url: string, options: Visit = {}) {
  const response = await new Promise<http.IncomingMessage>((resolve, reject) =>
    open(ports, url, options).on('response', resolve).on('error', reject).end(options.body),
  );
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

export const backend = (name: string, port = 80) => ({ service: { name, port: { number: port } } });

export const path = (value: string, service: string, pathType = 'Prefix', port = 80) => ({
  path: value,
  pathType,
  backend: backend(service, port),
});

export function ingress(
  name: string,
  paths: object[],
  { host = undefined as string | undefined, annotations = {}, spec = {} } = {},
) {
  return {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'Ingress',
    metadata: { name, annotations },
    spec: { rules: [{ host, http: { paths } }], ...spec },
  };
}

/** Waits for an Ingress's generated address. */
export function untilUrl(cluster: TestCluster<Installation>, name: string): Promise<string> {
  return eventually(async () => {
    const url = (await cluster.get('ingress', name)).metadata.annotations?.[ANNOTATIONS.url];
    expect(url).toMatch(/^https:/);
    return url;
  });
}

export function untilEvent(
  cluster: TestCluster<Installation>,
  name: string,
  reason: string,
): Promise<string> {
  return eventually(async () => {
    const { items } = await cluster.get(
      'events',
      `--field-selector=involvedObject.name=${name},reason=${reason}`,
    );
    expect(items).not.toEqual([]);
    return items.at(-1).message;
  });
}

/**
 * For `nodeDeployment`. Port 8080 speaks HTTP/1.1 and describes each request, and port 8081 speaks HTTP/2 as a gRPC
 * server does. On SIGTERM it finishes its requests and closes its idle connections, as servers usually do.
 */
export const ECHO_SERVER = `import http from 'node:http';
import http2 from 'node:http2';
import { createHash } from 'node:crypto';
import { hostname } from 'node:os';
const seen = {};
const server = http.createServer({ maxHeaderSize: 65536 }, async (request, response) => {
  const { method, url, headers } = request;
  seen[url] = (seen[url] ?? 0) + 1;
  if (url.startsWith('/crash')) return request.socket.destroy();
  if (url.startsWith('/seen/')) return response.end(String(seen[url.slice(5)] ?? 0));
  if (url === '/duplex') return response.flushHeaders(), request.pipe(response);
  if (url === '/cut') return response.write('part', () => request.socket.destroy());
  if (url === '/garbage') return request.socket.end('not HTTP\\r\\n\\r\\n');
  if (url === '/slow') await new Promise((resolve) => setTimeout(resolve, 2000));
  const hash = createHash('sha256');
  try { for await (const chunk of request) hash.update(chunk); } catch { return; }
  response.setHeader('set-cookie', ['a=1', 'b=2']);
  response.end(JSON.stringify({ pod: hostname(), method, url, headers, sha256: hash.digest('hex') }));
}).on('upgrade', (request, socket) => {
  const accept = createHash('sha1').update(request.headers['sec-websocket-key'] + '258EAFA5-E914-47DA-95CA-C5AB0DC85B11').digest('base64');
  socket.on('error', () => {}).write('HTTP/1.1 101 Switching Protocols\\r\\nupgrade: websocket\\r\\nconnection: Upgrade\\r\\nsec-websocket-accept: ' + accept + '\\r\\n\\r\\n');
  socket.pipe(socket);
}).listen(8080);
http2.createServer().on('stream', (stream, headers) => {
  const head = { ':status': 200, 'content-type': 'application/grpc' };
  stream.on('error', () => {});
  if (headers[':path'].endsWith('/Missing')) return stream.respond({ ...head, 'grpc-status': '12' }, { endStream: true });
  stream.respond({ ...head, 'seen-te': headers.te }, { waitForTrailers: true });
  stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': '0' })).pipe(stream);
}).listen(8081);
process.removeAllListeners('SIGTERM').on('SIGTERM', () => {
  server.close(() => process.exit());
  setInterval(() => server.closeIdleConnections(), 100);
});`;

export const ECHO_PORTS = [
  { name: 'http', port: 80, targetPort: 8080 },
  { name: 'grpc', port: 81, targetPort: 8081 },
];
