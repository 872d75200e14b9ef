import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { messageOf, type NodeImage } from '@ebbtide/sdk';

/** The header in which containerd sends the mirror's secret. */
export const SECRET_HEADER = 'ebbtide-mirror';

const PATH = /^\/v2\/(.+)\/(manifests|blobs)\/([^/]+)$/;

export interface MirrorSource {
  images(): Promise<NodeImage[]>;
  openBlob(digest: string): Promise<AsyncIterable<Uint8Array>>;
  /** Called when a pull of the image starts. */
  pulling(image: NodeImage): void;
}

/**
 * A read-only registry of the cluster's own images, for containerd. For anything else it answers 404 without asking the
 * gateway, and containerd goes on to the real registry. It never answers 401, so it is never sent a pull secret.
 */
export function createMirror(secret: string, source: MirrorSource): Server {
  return createServer((request, response) => {
    // A pod on the host's network can reach the port, but can't read the secret.
    if (request.headers[SECRET_HEADER] !== secret) return void response.writeHead(403).end();
    serve(source, request, response).catch((error: unknown) => {
      if (response.headersSent) return void response.destroy();
      // containerd puts a registry's error into the pod's Event.
      const message = `The gateway did not send the cluster's image: ${messageOf(error)}`;
      response.writeHead(502).end(JSON.stringify({ errors: [{ code: 'UNAVAILABLE', message }] }));
    });
  });
}

async function serve(
  source: MirrorSource,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { pathname, searchParams } = new URL(request.url ?? '', 'http://mirror');
  const [, path = '', kind, reference = ''] = PATH.exec(pathname) ?? [];
  const repository = `${searchParams.get('ns') ?? ''}/${path}`;
  const images = (await source.images()).filter(({ name }) => name.replace(/:[^:]*$/, '') === repository);
  if (kind === 'blobs' && request.method === 'GET' && images.some(({ blobs }) => blobs.includes(reference)))
    return pipeline(await source.openBlob(reference), response);
  const image = images.find(
    ({ name, manifest }) => name === `${repository}:${reference}` || manifest.digest === reference,
  );
  if (kind !== 'manifests' || !image) return void response.writeHead(404).end();
  const { mediaType, digest, size } = image.manifest;
  const headers = { 'content-type': mediaType, 'content-length': size, 'docker-content-digest': digest };
  // A tag is resolved from memory. If that could fail, containerd would take the real registry's image of that name.
  if (request.method === 'HEAD') {
    source.pulling(image);
    return void response.writeHead(200, headers).end();
  }
  const content = await source.openBlob(digest);
  return pipeline(content, response.writeHead(200, headers));
}
