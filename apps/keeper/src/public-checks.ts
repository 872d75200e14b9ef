import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { checkServerIdentity } from 'node:tls';
import { within } from '@ebbtide/concurrency';
import { bindingRequest, bindUdp, mappedAddress } from '@ebbtide/mesh';
import { messageOf } from '@ebbtide/sdk';
import { isListening, type HostPort } from '@ebbtide/sockets';

// Each check throws an error that says what does not answer.

export const CALL_MS = 5_000;

/** `name` is the host name that the certificate must have. */
export async function checkGateway({ host, port }: HostPort, name: string, ca?: string): Promise<void> {
  try {
    const call = get(`https://${host}:${port}/healthz`, {
      ca,
      signal: AbortSignal.timeout(CALL_MS),
      checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
    });
    const { statusCode = 0 } = await new Promise<IncomingMessage>((resolve, reject) => {
      call.on('response', (response) => resolve(response.resume())).on('error', reject);
    });
    if (statusCode !== 200) throw new Error(`The status is ${statusCode}.`);
  } catch (cause) {
    throw new Error(`The gateway does not answer at ${host}:${port}: ${messageOf(cause)}`, { cause });
  }
}

export async function checkTunnel({ host, port }: HostPort): Promise<void> {
  if (!(await within(CALL_MS, isListening({ host, port }))))
    throw new Error(`Nothing accepts TCP connections at ${host}:${port}, so no node can join.`);
}

export async function checkStun({ host, port }: HostPort, limitMs = CALL_MS): Promise<void> {
  const [socket, request] = [await bindUdp({ host: '0.0.0.0', port: 0 }), bindingRequest()];
  const answer = new Promise<true>((resolve) => {
    socket.on('message', (response) => mappedAddress(response, request) && resolve(true));
  });
  socket.send(request, port, host);
  if (!(await within(limitMs, answer).finally(() => socket.close())))
    throw new Error(
      `STUN does not answer at UDP ${host}:${port}, so traffic between nodes would be relayed.`,
    );
}
