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
export function listen(server: Server, options: ListenOptions): Promise<void> {
  return new Promise((resolve, reject) => {
    const fail = (cause: Error): void => {
      const why = hasCode(cause, 'EADDRINUSE') ? 'another program uses it' : cause.message;
      reject(
        new Error(
          `Can't listen on ${options.path ?? `${options.host ?? ''}:${options.port ?? 0}`}: ${why}.`,
          { cause },
        ),
      );
    };
    server.once('error', fail).listen(options, () => {
      server.off('error', fail);
      resolve();
    });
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

export function isListening(target: HostPort | { path: string }): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(target, () => {
      socket.destroy();
      resolve(true);
    });
    socket.on('error', () => resolve(false));
  });
}
