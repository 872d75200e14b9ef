import { createServer, type Server, type Socket } from 'node:net';
import type { Balancer } from './balancer';
import { MAX_GREETING_BYTES, sniff, type Destination } from './sniff';

/** How long a client has to send its TLS ClientHello or its HTTP headers. */
const GREETING_MS = 10_000;
/** The limit on connections that have not yet sent a host name. */
const MAX_UNNAMED = 2_000;
/**
 * The first bytes are parsed again after each chunk, so this limits the work for a client that sends one byte at a
 * time.
 */
const MAX_PIECES = 64;

export const SOCKET_OPTIONS = {
  noDelay: true,
  allowHalfOpen: true,
  keepAlive: true,
  keepAliveInitialDelay: 60_000,
} as const;

/** Routes HTTP and TLS connections by host name. A connection keeps going to the first host that it names. */
export function createSharedServer(named: (hostname: string) => Balancer | undefined): Server {
  const unnamed = new Set<Socket>();
  return createServer(SOCKET_OPTIONS, (socket) => {
    socket.on('error', () => socket.destroy());
    // The oldest unrouted connection is closed, so that clients that send nothing can't lock others out.
    if (unnamed.size >= MAX_UNNAMED) unnamed.values().next().value?.destroy();
    unnamed.add(socket);
    void readGreeting(socket).then((destination) => {
      unnamed.delete(socket);
      return destination ? route(socket, destination, named) : void socket.destroy();
    });
  });
}

/** Reads the first bytes to find the host name, and puts them back into the socket. */
function readGreeting(socket: Socket): Promise<Destination | undefined> {
  return new Promise((resolve) => {
    const pieces: Buffer[] = [];
    const finish = (destination?: Destination): void => {
      clearTimeout(timer);
      socket.pause().off('data', take).off('end', giveUp).off('close', giveUp);
      if (destination) socket.unshift(Buffer.concat(pieces));
      resolve(destination);
    };
    const giveUp = (): void => finish();
    const take = (piece: Buffer): void => {
      pieces.push(piece);
      const bytes = Buffer.concat(pieces);
      const destination = sniff(bytes.subarray(0, MAX_GREETING_BYTES));
      if (destination || bytes.length >= MAX_GREETING_BYTES || pieces.length >= MAX_PIECES)
        finish(destination);
    };
    const timer = setTimeout(giveUp, GREETING_MS);
    socket.on('data', take).once('end', giveUp).once('close', giveUp);
  });
}

async function route(
  socket: Socket,
  { protocol, host }: Destination,
  named: (hostname: string) => Balancer | undefined,
): Promise<void> {
  const balancer = host
    .split('.')
    .map((_, index, labels) => named(labels.slice(index).join('.')))
    .findLast(Boolean);
  if (await balancer?.serve(socket, ({ shares }) => shares === protocol)) return;
  if (protocol === 'tls') return void socket.destroy();
  const [status, text] = balancer
    ? ['503 Service Unavailable', 'No pod of this load balancer accepted the connection.\n']
    : ['404 Not Found', 'No load balancer has this host name.\n'];
  const head = `HTTP/1.1 ${status}\r\ncontent-type: text/plain\r\ncontent-length: ${text.length}\r\nconnection: close`;
  socket.resume().end(`${head}\r\n\r\n${text}`);
  setTimeout(() => socket.destroy(), GREETING_MS).unref();
}
