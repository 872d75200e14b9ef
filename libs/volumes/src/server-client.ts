import type { ClientRequest } from 'node:http';
import { request } from 'node:https';
import type { Socket } from 'node:net';
import { pipeline, Readable } from 'node:stream';
import { createSecureContext, type SecureContext } from 'node:tls';
import { issue, type Credential } from '@ebbtide/pki';
import type { HostPort } from '@ebbtide/sockets';
import { decodeBlocks, encodeBlocks, type Block } from './blocks';
import { jsonAnswer, UPGRADE_HEADERS, upgradedStream } from './http';
import {
  SERVER_CLIENT,
  SERVER_PATHS,
  serverNameOf,
  SIZE_HEADER,
  type ServerOrder,
  type ServerReport,
} from './server-api';

const SILENCE_LIMIT_MS = 30_000;
/** The data may come from a person's upload, and the final sync may have much to write. */
const TRANSFER_SILENCE_LIMIT_MS = 300_000;

/** An image as it was at one instant. */
export interface ImageSnapshot {
  size: number;
  /** Unblocks the volume's writes. */
  thaw(): void;
  /** The blocks that hold data. Call it once, after `thaw`. */
  blocks(): AsyncGenerator<Block>;
  close(): void;
}

/** The TLS client credentials that every volume server accepts, issued by the servers' own authority. */
export async function clientContext(authority: Credential): Promise<SecureContext> {
  const credential = await issue(authority, { commonName: SERVER_CLIENT, usage: 'client' });
  return createSecureContext({ ...credential, ca: authority.cert });
}

/** Calls one Volume's server. Another Volume's server at the same address fails the TLS handshake. */
export class VolumeServerClient {
  constructor(
    private readonly volume: string,
    private readonly address: HostPort,
    private readonly secureContext: SecureContext,
  ) {}

  report(): Promise<ServerReport> {
    return jsonAnswer(this.request('GET', SERVER_PATHS.state).end());
  }

  order(order: ServerOrder): Promise<ServerReport> {
    const query = new URLSearchParams({ order: JSON.stringify(order) });
    return jsonAnswer(this.request('PUT', `${SERVER_PATHS.state}?${query.toString()}`).end());
  }

  async connect(attachment: string): Promise<Socket> {
    const call = this.request('GET', `${SERVER_PATHS.nbd}?attachment=${attachment}`, UPGRADE_HEADERS);
    return (await upgradedStream(call.end())).socket;
  }

  async snapshot(): Promise<ImageSnapshot> {
    const { socket, response } = await upgradedStream(
      this.request('GET', SERVER_PATHS.snapshot, UPGRADE_HEADERS).end(),
    );
    return {
      size: Number(response.headers[SIZE_HEADER]),
      thaw: () => void socket.write('\n'),
      blocks: () => decodeBlocks(socket.setTimeout(TRANSFER_SILENCE_LIMIT_MS, () => socket.destroy())),
      close: () => void socket.destroy(),
    };
  }

  /** With `count`, the old image may be erased first to make room, so the blocks must be known to be readable. */
  replaceImage(size: number, blocks: AsyncIterable<Block>, count?: number): Promise<ServerReport> {
    const path = `${SERVER_PATHS.image}?size=${size}${count === undefined ? '' : `&blocks=${count}`}`;
    const call = this.request('PUT', path, {}, TRANSFER_SILENCE_LIMIT_MS);
    return new Promise<ServerReport>((resolve, reject) => {
      // If the source fails, report its error, which says more than that of the broken request.
      const body = Readable.from(encodeBlocks(blocks), { objectMode: false }).once('error', reject);
      jsonAnswer<ServerReport>(call).then(resolve, reject);
      pipeline(body, call, () => undefined);
    }).finally(() => call.destroy());
  }

  private request(method: string, path: string, headers = {}, timeout = SILENCE_LIMIT_MS): ClientRequest {
    const { host, port } = this.address;
    const tls = { secureContext: this.secureContext, servername: serverNameOf(this.volume) };
    return request({ host, port, method, path, headers, timeout, agent: false, ...tls });
  }
}
