import { existsSync, readdirSync, readFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { extname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { ASSOCIATION_PATH, policyFor } from './policy';

/** The build puts the console's files next to the gateway's. */
const FOLDER = join(import.meta.dirname, '../console');
const PAGE = 'index.html';
/** `/callback` is the redirect URI when the installation is a loopback OAuth client. */
const PAGE_PATHS = ['/', '/callback', ASSOCIATION_PATH];
const PREFIX = '/console/';

const TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
};

const SECURITY_HEADERS = {
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};

/** Serves the console's files from memory, so a request's path is never used to read the disk. */
export class ConsoleFiles {
  private files: Map<string, { plain: Buffer; gzip: Buffer }> | undefined;

  /** Returns false for a request that is for something else. */
  serve({ method, url = '', headers }: IncomingMessage, response: ServerResponse): boolean {
    const [path = ''] = url.split('?', 1);
    const name = PAGE_PATHS.includes(path) ? PAGE : path.startsWith(PREFIX) && path.slice(PREFIX.length);
    const file = name && (method === 'GET' || method === 'HEAD') && (this.files ??= read()).get(name);
    if (!file) return false;
    const isPacked = /\bgzip\b/.test(headers['accept-encoding'] ?? '');
    const body = isPacked ? file.gzip : file.plain;
    response.writeHead(200, {
      ...SECURITY_HEADERS,
      'content-security-policy': policyFor(url),
      'content-type': TYPES[extname(name)],
      'content-length': body.length,
      // All files but the page have a hash of their content in their names.
      'cache-control': name === PAGE ? 'no-store' : 'max-age=31536000, immutable',
      vary: 'accept-encoding',
      ...(isPacked && { 'content-encoding': 'gzip' }),
    });
    response.end(body);
    return true;
  }
}

function read(): NonNullable<ConsoleFiles['files']> {
  const names = existsSync(FOLDER) ? readdirSync(FOLDER).filter((name) => extname(name) in TYPES) : [];
  const contents = names.map((name) => [name, readFileSync(join(FOLDER, name))] as const);
  return new Map(contents.map(([name, plain]) => [name, { plain, gzip: gzipSync(plain, { level: 9 }) }]));
}

/** Whether a page of another site made the browser send this request. Following a link does not count. */
export function isCrossSite({ method, headers }: IncomingMessage): boolean {
  const site = headers['sec-fetch-site'];
  if (method === 'GET' && headers['sec-fetch-mode'] === 'navigate') return false;
  if (site !== undefined) return site !== 'same-origin' && site !== 'none';
  return headers.origin !== undefined && URL.parse(headers.origin)?.host !== headers.host;
}
