import { Deadline } from '../engine/globals';
import { exchange } from '../engine/network';
import type { Response } from '../models/api-server';
import { Process } from '../engine/loop';
import { world } from '../world';

// What the Kubernetes client takes from `node:https` and `node:tls`.

export { unused as checkServerIdentity } from './unused';

export function createSecureContext(): void {}

export class Agent {
  destroy(): void {}
}

export function request(
  target: string,
  { method, headers, signal }: { method: string; headers: Record<string, string>; signal: unknown },
  respond: (response: Response) => void,
) {
  const url = new URL(target);
  const server = world.servers.get(url.host)!;
  const caller = Process.current();
  const timeoutMs = signal instanceof Deadline ? signal.ms : 20_000;
  const givenUpAt = world.loop.now + timeoutMs;
  const serve = (body: string | undefined): Response => {
    server.isAbandoned = caller?.dead === true || world.loop.now >= givenUpAt;
    return server.serve({ method, url, contentType: headers['content-type'], body, caller });
  };
  const send = (body: string | undefined): Promise<Response> =>
    exchange({
      to: url.host,
      what: `${method} ${url.host}${url.pathname}`,
      timeoutMs,
      serve: () => serve(body),
    });
  return {
    on: (_: 'error', failed: (error: Error) => void) => ({
      end: (body?: string) => void send(body).then(respond, failed),
    }),
  };
}
