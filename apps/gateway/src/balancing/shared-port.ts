import { createServer, type Server, type Socket } from 'node:net';
import type { Balancer } from './balancer';
import { MAX_GREETING_BYTES, sniff, type Addressee } from './sniff';

const GREETING_MS = 10_000;
const MAX_UNNAMED = 2_000;
/** A greeting that comes a byte at a time would be read again with each. */
const MAX_PIECES = 64;

export const SOCKET_OPTIONS = {
  noDelay: true,
  allowHalfOpen: true,
  keepAlive: true,
  keepAliveInitialDelay: 60_000,
} as const;

/** The port on which HTTP and TLS are led by host name. A connection stays with the host that it names first. */
export function createSharedServer(named: (hostname: string) => Balancer | undefined): Server {
  const unnamed = new Set<Socket>();
  return createServer(SOCKET_OPTIONS, (socket) => {
    socket.on('error', () => socket.destroy());
    // The oldest makes room, so that silent clients can't shut others out.
    if (unnamed.size >= MAX_UNNAMED) unnamed.values().next().value?.destroy();
    unnamed.add(socket);
    void readGreeting(socket).then((addressee) => {
      unnamed.delete(socket);
      return addressee ? lead(socket, addressee, named) : void socket.destroy();
    });
  });
}

/** Leaves the socket as it found it. */
function readGreeting(socket: Socket): Promise<Addressee | undefined> {
  return new Promise((resolve) => {
    const pieces: Buffer[] = [];
    const finish = (addressee?: Addressee): void => {
      clearTimeout(timer);
      socket.pause().off('data', take).off('end', giveUp).off('close', giveUp);
      if (addressee) socket.unshift(Buffer.concat(pieces));
      resolve(addressee);
    };
    const giveUp = (): void => finish();
    const take = (piece: Buffer): void => {
      pieces.push(piece);
      const bytes = Buffer.concat(pieces);
      const addressee = sniff(bytes.subarray(0, MAX_GREETING_BYTES));
      if (addressee || bytes.length >= MAX_GREETING_BYTES || pieces.length >= MAX_PIECES) finish(addressee);
    };
    const timer = setTimeout(giveUp, GREETING_MS);
    socket.on('data', take).once('end', giveUp).once('close', giveUp);
  });
}

async function lead(
  socket: Socket,
  { protocol, host }: Addressee,
  named: (hostname: string) => Balancer | undefined,
): Promise<void> {
  const balancer = host
    .split('.')
    .map((_, index, labels) => named(labels.slice(index).join('.')))
    .findLast(Boolean);
  if (await balancer?.serve(socket, ({ shares }) => shares === protocol)) return;
  if (protocol === 'tls') return void socket.destroy();
  const [status, text] = balancer
    ? ['503 Service Unavailable', 'No pod of this load balancer takes the request.\n']
    : ['404 Not Found', 'No load balancer has this host name.\n'];
  const head = `HTTP/1.1 ${status}\r\ncontent-type: text/plain\r\ncontent-length: ${text.length}\r\nconnection: close`;
  socket.resume().end(`${head}\r\n\r\n${text}`);
  setTimeout(() => socket.destroy(), GREETING_MS).unref();
}
