import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { pipeline, Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import type { Bytes } from '@ebbtide/backup';
import { readTlsFolder } from '@ebbtide/host';
import { EbbtideError, messageOf, type StoredBackup } from '@ebbtide/sdk';
import { Archive, type NewBackup } from './archive';

const SILENCE_LIMIT_MS = 30_000;

/** The archive of an installation with several gateways, which share no disk. */
export class RemoteArchive extends Archive {
  private readonly agent: Agent;

  constructor(
    private readonly url: string,
    tlsFolder: string,
  ) {
    super();
    this.agent = new Agent({ keepAlive: true, timeout: SILENCE_LIMIT_MS, ...readTlsFolder(tlsFolder) });
  }

  backups(clusterId: string): Promise<StoredBackup[]> {
    return this.call('GET', `${clusterId}/backups`);
  }

  addBackup(clusterId: string, sealed: Bytes, { reason, takenAt, keep }: NewBackup): Promise<string> {
    const query = `reason=${reason}&at=${takenAt.getTime()}&count=${keep.count}&bytes=${keep.bytes}`;
    return this.call('POST', `${clusterId}/backups?${query}`, sealed);
  }

  async *readBackup(clusterId: string, name: string): AsyncGenerator<Uint8Array> {
    yield* await this.open('GET', `${clusterId}/backup?name=${encodeURIComponent(name)}`);
  }

  auditLog(clusterId: string, maxLines: number): Promise<string[]> {
    return this.call('GET', `${clusterId}/audit?lines=${maxLines}`);
  }

  async appendAudit(clusterId: string, events: Bytes): Promise<void> {
    await this.call('POST', `${clusterId}/audit`, events);
  }

  async erase(clusterId: string): Promise<void> {
    await this.call('DELETE', `${clusterId}/all`);
  }

  private async call<T>(method: string, path: string, body?: Bytes): Promise<T> {
    return (await json(await this.open(method, path, body))) as T;
  }

  private async open(method: string, path: string, body?: Bytes): Promise<IncomingMessage> {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const call = request(`${this.url}/v1/${path}`, { method, agent: this.agent }, resolve)
        .on('timeout', () => call.destroy(new Error('it does not answer')))
        .on('error', (cause) =>
          reject(
            new EbbtideError(
              'unavailable',
              `The archive of backups and audit logs can't be reached: ${messageOf(cause)}.`,
            ),
          ),
        );
      // The body's own failure comes first, and has the better words.
      if (body) pipeline(Readable.from(body).once('error', reject), call, () => undefined);
      else call.end();
    });
    if (response.statusCode === 200) return response;
    throw EbbtideError.from(await json(response).catch(() => undefined), {
      code: 'unavailable',
      message: `The archive answered with status ${response.statusCode}.`,
    });
  }
}
