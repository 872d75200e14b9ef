import type { IncomingMessage, ServerResponse } from 'node:http';
import { Agent, request } from 'node:https';
import { json } from 'node:stream/consumers';
import { CONTROL_PLANE_SERVER_NAME, InternalClients, writeProcessing } from '@ebbtide/clusters';
import { EbbtideError, messageOf, WAITS_FOR_HEADER } from '@ebbtide/sdk';
import { Log } from '@ebbtide/service';
import { Injectable } from '@nestjs/common';
import { pipeBody } from '../pipe-body';
import { GatewaySettings } from '../settings';

/** The timeout of a call that has no `caller`. Such calls are short reads. */
const READ_TIMEOUT_MS = 60_000;
const CONNECT_TIMEOUT_MS = 5_000;

interface Call {
  /**
   * The response to the client for which this call is made. Closing it aborts the call. `102 Processing` is forwarded
   * to it.
   */
  caller?: ServerResponse;
  /** Bytes, an object to send as JSON, or `stream` to forward the client's request body. A call with a body is a POST. */
  body?: Buffer | object | 'stream';
  /** The client may not learn of the account's other clusters, so it is not told whose transfer it waits for. */
  isNarrow?: boolean;
}

export function clusterRoute(account: string, name: string): string {
  return `accounts/${encodeURIComponent(account)}/clusters/${encodeURIComponent(name)}`;
}

/** Calls the control-plane service for everything that needs etcd or the archive, which the gateway can't access. */
@Injectable()
export class ControlPlaneClient {
  private readonly agent = new Agent({ keepAlive: true, timeout: READ_TIMEOUT_MS });

  constructor(
    private readonly settings: GatewaySettings,
    private readonly clients: InternalClients,
    private readonly log: Log,
  ) {}

  async call<T>(path: string, call?: Call): Promise<T> {
    return (await json(await this.open(path, call))) as T;
  }

  /** Resolves to a successful response, and rejects with the service's own error for any other. */
  async open(path: string, { caller, body, isNarrow }: Call = {}): Promise<IncomingMessage> {
    const outgoing = request(`${this.settings.controlPlaneUrl}/v1/${path}`, {
      method: body ? 'POST' : 'GET',
      headers: {
        ...(body && {
          'content-type':
            body === 'stream' || body instanceof Buffer ? 'application/octet-stream' : 'application/json',
        }),
        prefer: caller?.req.headers['prefer'] ?? '',
      },
      agent: this.agent,
      servername: CONTROL_PLANE_SERVER_NAME,
      ...{ secureContext: await this.clients.context() },
    });
    const abandon = (): void => void outgoing.destroy();
    if (!caller) outgoing.setTimeout(READ_TIMEOUT_MS, abandon);
    else if (caller.destroyed) abandon();
    else caller.once('close', () => caller.writableFinished || abandon());
    // The IP address of a deleted pod drops packets instead of refusing connections.
    setTimeout(() => outgoing.socket?.connecting && abandon(), CONNECT_TIMEOUT_MS).unref();
    outgoing.on('information', ({ headers }) => {
      const waitsFor = headers[WAITS_FOR_HEADER.toLowerCase()];
      const told = waitsFor && isNarrow ? 'another backup or restore' : waitsFor?.toString();
      if (caller?.socket) writeProcessing(caller.socket, told);
    });
    if (caller && body === 'stream') pipeBody(caller.req, outgoing);
    else outgoing.end(body instanceof Buffer ? body : body && JSON.stringify(body));

    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      outgoing.once('response', resolve).on('error', reject);
    }).catch((error: unknown) => {
      if (!caller?.destroyed)
        this.log.warn({ error: messageOf(error) }, 'The control-plane service did not answer');
      throw new EbbtideError('unavailable', 'The control-plane service did not answer. Try again.');
    });
    if ((response.statusCode ?? 500) < 300) return response;
    const refusal = (await json(response).catch(() => undefined)) as { error?: unknown } | undefined;
    throw EbbtideError.from(refusal?.error, {
      code: 'unavailable',
      message: `The control-plane service answered with status ${response.statusCode ?? 0}.`,
    });
  }
}
