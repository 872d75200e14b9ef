import { once } from 'node:events';
import { connect, createServer, isIPv6, type ListenOptions, type Server } from 'node:net';
import { hasCode } from '@ebbtide/files';

export interface HostPort {
  host: string;
  port: number;
}

export function urlOf(scheme: string, { host, port }: HostPort): string {
  return `${scheme}://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** Listens, or fails with a sentence that names the address. */
export async function listen(server: Server, options: ListenOptions): Promise<void> {
  await once(server.listen(options), 'listening').catch((cause: Error) => {
    const address = options.path ?? `${options.host ?? ''}:${options.port ?? 0}`;
    const why = hasCode(cause, 'EADDRINUSE') ? 'another program uses it' : cause.message;
    throw new Error(`Can't listen on ${address}: ${why}.`, { cause });
  });
}

export async function isPortFree(port: number, host = '127.0.0.1'): Promise<boolean> {
  const server = createServer((socket) => socket.destroy());
  try {
    await listen(server, { host, port });
  } catch {
    return false;
  }
  await new Promise((resolve) => server.close(resolve));
  return true;
}

export async function isListening(target: HostPort | { path: string }): Promise<boolean> {
  const socket = connect(target, () => socket.destroy());
  return once(socket, 'connect').then(Boolean, () => false);
}
