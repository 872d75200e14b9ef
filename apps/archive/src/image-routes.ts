import type { IncomingMessage, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { ImageRules, ImageStore } from '@ebbtide/archive';
import { EbbtideError, type ImageLoadRequest } from '@ebbtide/sdk';

/** Serves a cluster's images to `RemoteImageStore`. */
export async function serveImages(
  images: ImageStore,
  clusterId: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const { pathname, searchParams } = new URL(request.url ?? '', 'https://archive');
  const query = (name: string): string => searchParams.get(name) ?? '';
  const answer = async (work: Promise<unknown>): Promise<void> =>
    void response.end(JSON.stringify((await work) ?? null));
  switch (`${request.method ?? ''} ${pathname.split('/')[3] ?? ''}`) {
    case 'GET images':
      return answer(images.list(clusterId));
    case 'POST image-loads': {
      const body = (await json(request)) as { request: ImageLoadRequest; rules: ImageRules };
      return answer(images.beginLoad(clusterId, body.request, body.rules));
    }
    case 'PUT image-blob': {
      // Keep the connection open if the blob is refused, so that the error can be sent to the client.
      const content = request.iterator({ destroyOnReturn: false });
      return answer(images.addBlob(clusterId, query('load'), query('digest'), content));
    }
    case 'POST images':
      return answer(images.finishLoad(clusterId, query('load')));
    case 'GET image-blob':
      return pipeline(await images.readBlob(clusterId, query('digest')), response);
    case 'DELETE images':
      return answer(images.delete(clusterId, query('name')));
    default:
      throw new EbbtideError('not-found', 'There is no such route.');
  }
}
