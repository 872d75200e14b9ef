import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { TLSSocket } from 'node:tls';
import type { Archive, ChunkList, NewBackup } from '@ebbtide/archive';
import type { Bytes } from '@ebbtide/backup';
import type { Logger } from '@ebbtide/controller-kit';
import { readTlsFolder } from '@ebbtide/files';
import { EbbtideError, HTTP_STATUS_OF, ID_PATTERN, messageOf, type LogWrite } from '@ebbtide/sdk';
import { serveImages } from './image-routes';

/** The only client name that is accepted. Other services have certificates from the same CA. */
const CLIENT = 'control-plane';
const FAILED = 'The archive failed. Its log has the cause.';

/** Serves an archive to `RemoteArchive`. */
export function createArchiveServer(archive: Archive, tlsFolder: string, log: Logger): Server {
  const options = {
    ...readTlsFolder(tlsFolder),
    requestCert: true,
    rejectUnauthorized: true,
    requestTimeout: 0,
    keepAliveTimeout: 60_000,
  };
  return createServer(options, (request, response) => {
    serve(archive, request, response).catch((thrown: unknown) => {
      if (!(thrown instanceof EbbtideError)) log.warn({ error: messageOf(thrown) }, 'A request failed');
      request.resume();
      if (response.headersSent) return void response.destroy();
      const error = thrown instanceof EbbtideError ? thrown : new EbbtideError('internal', FAILED);
      response.writeHead(HTTP_STATUS_OF[error.code]).end(JSON.stringify(error));
    });
  });
}

async function serve(archive: Archive, request: IncomingMessage, response: ServerResponse): Promise<void> {
  if ((request.socket as TLSSocket).getPeerCertificate().subject.CN !== CLIENT)
    throw new EbbtideError('forbidden', 'Only the control-plane service may use the archive.');
  const { pathname, searchParams: query } = new URL(request.url ?? '', 'https://archive');
  const [, version, id = '', what] = pathname.split('/');
  const number = (name: string): number => Number(query.get(name));
  const answer = async (work: Promise<unknown>): Promise<void> =>
    void response.end(JSON.stringify((await work) ?? null));
  // Keep the connection open if the request fails, so that the error can be sent to the client.
  const body = (): Bytes => request.iterator({ destroyOnReturn: false });
  if (pathname === '/v1/space') return answer(archive.space());
  if (pathname === '/v1/expired-logs' && request.method === 'DELETE') return answer(archive.expireLogs());
  if (version === 'v1' && ID_PATTERN.test(id) && what?.startsWith('image'))
    return serveImages(archive.images, id, request, response);
  switch (version === 'v1' && ID_PATTERN.test(id) && `${request.method ?? ''} ${what ?? ''}`) {
    case 'GET backups':
      return answer(archive.backups(id));
    case 'POST backups': {
      const backup = JSON.parse(query.get('backup') ?? '') as NewBackup;
      // The reason and the time become the file's name, so neither is used as it was sent.
      const reason = backup.reason === 'upgrade' ? 'upgrade' : 'scheduled';
      return answer(archive.addBackup(id, body(), { ...backup, reason, takenAt: new Date(backup.takenAt) }));
    }
    case 'GET backup': {
      // Read the first piece before the response starts, so that a missing backup gets a 404.
      const chunks = archive.readBackup(id, query.get('name') ?? '')[Symbol.asyncIterator]();
      const first = await chunks.next();
      if (!first.done) response.write(first.value);
      return pipeline({ [Symbol.asyncIterator]: () => chunks }, response);
    }
    case 'DELETE old-backups':
      return answer(archive.makeRoom(id, number('windowMs')));
    case 'GET chunks':
      return answer(archive.chunks(id));
    case 'DELETE chunks':
      return answer(archive.sweep(id));
    case 'PUT chunk':
      return answer(archive.addChunk(id, query.get('id') ?? '', body()));
    case 'GET chunk':
      return void response.end(await archive.readChunk(id, query.get('id') ?? ''));
    case 'PUT chunk-list':
      return answer(archive.addChunkList(id, query.get('name') ?? '', (await json(request)) as ChunkList));
    case 'GET audit':
      return answer(archive.auditLog(id, number('lines')));
    case 'POST audit':
      return answer(archive.appendAudit(id, request));
    case 'GET logs':
      return answer(archive.logs(id));
    case 'GET log':
      return void response.end(await archive.readLog(id, query.get('id') ?? ''));
    case 'POST logs':
      return answer(archive.writeLogs(id, (await json(request)) as LogWrite[]));
    case 'DELETE logs':
      return answer(archive.eraseLogs(id));
    case 'DELETE all':
      return answer(archive.erase(id));
    default:
      throw new EbbtideError('not-found', 'There is no such route.');
  }
}
