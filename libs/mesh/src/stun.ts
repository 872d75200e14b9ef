import { randomBytes } from 'node:crypto';
import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { isIPv4 } from 'node:net';
import { messageOf } from '@ebbtide/sdk';
import type { HostPort } from '@ebbtide/sockets';

// STUN's Binding method (RFC 8489), for IPv4: a server tells a client from which address its packet came.

const REQUEST = 0x0001;
const SUCCESS = 0x0101;
const XOR_MAPPED_ADDRESS = 0x0020;
const COOKIE = 0x2112a442;
const HEADER_BYTES = 20;

function isMessage(bytes: Buffer, type: number): boolean {
  return (
    bytes.length >= HEADER_BYTES &&
    bytes.readUInt16BE(0) === type &&
    bytes.readUInt16BE(2) === bytes.length - HEADER_BYTES &&
    bytes.readUInt32BE(4) === COOKIE
  );
}

function message(type: number, transaction: Buffer, attributes: Buffer = Buffer.alloc(0)): Buffer {
  const head = Buffer.alloc(8);
  head.writeUInt16BE(type, 0);
  head.writeUInt16BE(attributes.length, 2);
  head.writeUInt32BE(COOKIE, 4);
  return Buffer.concat([head, transaction, attributes]);
}

export function bindingRequest(): Buffer {
  return message(REQUEST, randomBytes(12));
}

export function bindingResponse(request: Buffer, { host, port }: HostPort): Buffer | undefined {
  if (!isMessage(request, REQUEST) || !isIPv4(host)) return undefined;
  const attribute = Buffer.from([0, XOR_MAPPED_ADDRESS, 0, 8, 0, 1, 0, 0, ...host.split('.').map(Number)]);
  attribute.writeUInt16BE(port ^ (COOKIE >>> 16), 6);
  attribute.writeInt32BE(attribute.readInt32BE(8) ^ COOKIE, 8);
  return message(SUCCESS, request.subarray(8, HEADER_BYTES), attribute);
}

/** The address in a response. Undefined unless the response answers this request. */
export function mappedAddress(response: Buffer, request: Buffer): HostPort | undefined {
  if (!isMessage(response, SUCCESS) || response.compare(request, 8, HEADER_BYTES, 8, HEADER_BYTES) !== 0)
    return undefined;
  for (
    let at = HEADER_BYTES;
    at + 12 <= response.length;
    at += 4 + ((response.readUInt16BE(at + 2) + 3) & ~3)
  ) {
    if (response.readUInt16BE(at) !== XOR_MAPPED_ADDRESS || response[at + 5] !== 1) continue;
    if (response.readUInt16BE(at + 2) !== 8) return undefined;
    const address = Buffer.alloc(4);
    address.writeInt32BE(response.readInt32BE(at + 8) ^ COOKIE);
    return { host: address.join('.'), port: response.readUInt16BE(at + 6) ^ (COOKIE >>> 16) };
  }
  return undefined;
}

/** Binds a UDP socket that ignores send errors, which only mean a lost packet. */
export async function bindUdp({ host, port }: HostPort): Promise<Socket> {
  const socket = createSocket('udp4').bind(port, host);
  await once(socket, 'listening').catch((cause: unknown) => {
    socket.close();
    throw new Error(`Can't listen on UDP ${host}:${port}: ${messageOf(cause)}.`, { cause });
  });
  return socket.on('error', () => undefined);
}

/** Starts a STUN server. It keeps no state, so any gateway replica can answer any node. */
export async function serveStun(address: HostPort): Promise<Socket> {
  const socket = await bindUdp(address);
  return socket.on('message', (request, { address: host, port }) => {
    const response = bindingResponse(request, { host, port });
    if (response && port > 0) socket.send(response, port, host);
  });
}
