import type { Socket } from 'node:net';
import { WAITS_FOR_HEADER } from '@ebbtide/sdk';

/** A backup or a restore has no deadline. It is cancelled only when no data has moved for this long. */
export const STALL_LIMIT_MS = 300_000;

/** Sends `102 Processing`, naming the transfer that this one waits for. Node's own method can't send headers. */
export function writeProcessing(socket: Socket, waitsFor: string | undefined): void {
  socket.write(`HTTP/1.1 102 Processing\r\n${waitsFor ? `${WAITS_FOR_HEADER}: ${waitsFor}\r\n` : ''}\r\n`);
}
