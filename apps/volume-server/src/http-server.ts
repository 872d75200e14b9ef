import type { IncomingMessage } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { Socket } from 'node:net';
import { pipeline } from 'node:stream/promises';
import type { TLSSocket } from 'node:tls';
import { EbbtideError } from '@ebbtide/sdk';
import {
  acceptUpgrade,
  answerJson,
  decodeBlocks,
  encodeBlocks,
  refuseUpgrade,
  SERVER_CLIENT,
  SERVER_PATHS,
  SIZE_HEADER,
  type ServerOrder,
} from '@ebbtide/volumes';
import type { ServedVolume } from './served-volume';

/** A snapshot blocks the volume's writes for at most this long. If its client is slower, the snapshot is closed. */
const HOLD_LIMIT_MS = 30_000;
const UPLOAD_SILENCE_MS = 300_000;

export function createVolumeServer(
  volume: ServedVolume,
  tls: { ca: string; cert: string; key: string },
): Server {
  const options = { ...tls, requestCert: true, rejectUnauthorized: true, requestTimeout: 0 };
  return createServer(options, (request, response) => answerJson(response, answer(volume, request))).on(
    'upgrade',
    (request: IncomingMessage, socket: Socket) => {
      socket.on('error', () => socket.destroy());
      upgrade(volume, request, socket).catch((error: unknown) => refuseUpgrade(socket, error));
    },
  );
}

/** Checks the caller's name, since tenants' API servers have certificates from the same authority. */
function urlOf({ url = '', socket }: IncomingMessage): URL {
  if ((socket as TLSSocket).getPeerCertificate().subject.CN !== SERVER_CLIENT)
    throw new EbbtideError('forbidden', "Only Ebbtide's own services may call a volume's server.");
  return new URL(url, 'https://volume');
}

async function answer(volume: ServedVolume, request: IncomingMessage): Promise<unknown> {
  const { pathname, searchParams: query } = urlOf(request);
  switch (`${request.method ?? ''} ${pathname}`) {
    case `GET ${SERVER_PATHS.state}`:
      return volume.report();
    case `PUT ${SERVER_PATHS.state}`:
      return volume.apply(JSON.parse(query.get('order') ?? '') as ServerOrder);
    case `PUT ${SERVER_PATHS.image}`: {
      request.setTimeout(UPLOAD_SILENCE_MS, () => request.destroy());
      // The connection must stay open after a failure, to carry the error response.
      const blocks = decodeBlocks(request.iterator({ destroyOnReturn: false }));
      return volume.replaceImage(Number(query.get('size')), blocks, Number(query.get('blocks')));
    }
    default:
      throw new EbbtideError('not-found', 'There is no such route.');
  }
}

async function upgrade(volume: ServedVolume, request: IncomingMessage, socket: Socket): Promise<void> {
  const { pathname, searchParams: query } = urlOf(request);
  if (pathname === SERVER_PATHS.nbd)
    return volume.connect(query.get('attachment') ?? '', () => acceptUpgrade(socket));
  if (pathname !== SERVER_PATHS.snapshot) throw new EbbtideError('not-found', 'There is no such route.');

  await using snapshot = await volume.snapshot();
  const thawed = Promise.withResolvers<boolean>();
  const timer = setTimeout(thawed.resolve, HOLD_LIMIT_MS, false);
  acceptUpgrade(socket, { [SIZE_HEADER]: snapshot.size })
    .once('data', () => thawed.resolve(true))
    .once('end', () => socket.destroy())
    .once('close', () => thawed.resolve(false));
  const isInTime = !socket.destroyed && (await thawed.promise);
  clearTimeout(timer);
  snapshot.thaw();
  if (isInTime) await pipeline(encodeBlocks(snapshot.blocks()), socket).catch(() => socket.destroy());
  else socket.destroy();
}
