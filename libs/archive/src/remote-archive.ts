import type { IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import { pipeline, Readable } from 'node:stream';
import { buffer, json } from 'node:stream/consumers';
import type { Bytes } from '@ebbtide/backup';
import { readTlsFolder } from '@ebbtide/files';
import { EbbtideError, messageOf, type LogWrite, type StoredBackup, type StoredLog } from '@ebbtide/sdk';
import type { DiskSpace } from '@ebbtide/volumes';
import { Archive, type NewBackup } from './archive';
import type { ChunkList } from './chunk-store';
import { RemoteImageStore } from './images/remote-image-store';

const UNREACHABLE = "The archive of backups and audit logs can't be reached";
const SILENCE_LIMIT_MS = 30_000;
/** The timeout of calls that iterate over all of a cluster's chunks. */
const SWEEP_LIMIT_MS = 600_000;
/** The timeout of `space`, which a metrics scrape waits for. */
const SCRAPE_LIMIT_MS = 2_000;

/** A client of the archive app, for installations whose replicas share no disk. */
export class RemoteArchive extends Archive {
  readonly images = new RemoteImageStore((...call) => this.open(...call));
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

  addBackup(clusterId: string, sealed: Bytes, backup: NewBackup): Promise<string> {
    const query = `backup=${encodeURIComponent(JSON.stringify(backup))}`;
    return this.call('POST', `${clusterId}/backups?${query}`, sealed, SWEEP_LIMIT_MS);
  }

  async *readBackup(clusterId: string, name: string): AsyncGenerator<Uint8Array> {
    yield* await this.open('GET', `${clusterId}/backup?name=${encodeURIComponent(name)}`);
  }

  chunks(clusterId: string): Promise<string[]> {
    return this.call('GET', `${clusterId}/chunks`, undefined, SWEEP_LIMIT_MS);
  }

  async addChunk(clusterId: string, id: string, sealed: Bytes): Promise<void> {
    await this.call('PUT', `${clusterId}/chunk?id=${id}`, sealed);
  }

  async readChunk(clusterId: string, id: string): Promise<Buffer> {
    return buffer(await this.open('GET', `${clusterId}/chunk?id=${id}`));
  }

  async addChunkList(clusterId: string, backup: string, list: ChunkList): Promise<void> {
    await this.call('PUT', `${clusterId}/chunk-list?name=${backup}`, Readable.from([JSON.stringify(list)]));
  }

  async sweep(clusterId: string): Promise<void> {
    await this.call('DELETE', `${clusterId}/chunks`, undefined, SWEEP_LIMIT_MS);
  }

  async makeRoom(clusterId: string, windowMs: number): Promise<void> {
    await this.call('DELETE', `${clusterId}/old-backups?windowMs=${windowMs}`, undefined, SWEEP_LIMIT_MS);
  }

  space(): Promise<DiskSpace> {
    return this.call('GET', 'space', undefined, SCRAPE_LIMIT_MS);
  }

  auditLog(clusterId: string, maxLines: number): Promise<string[]> {
    return this.call('GET', `${clusterId}/audit?lines=${maxLines}`);
  }

  async appendAudit(clusterId: string, events: Bytes): Promise<void> {
    await this.call('POST', `${clusterId}/audit`, events);
  }

  logs(clusterId: string): Promise<StoredLog[]> {
    return this.call('GET', `${clusterId}/logs`);
  }

  async readLog(clusterId: string, id: string): Promise<Buffer> {
    return buffer(await this.open('GET', `${clusterId}/log?id=${encodeURIComponent(id)}`));
  }

  writeLogs(clusterId: string, writes: LogWrite[]): Promise<StoredLog[]> {
    return this.call('POST', `${clusterId}/logs`, Readable.from([JSON.stringify(writes)]));
  }

  async eraseLogs(clusterId: string): Promise<void> {
    await this.call('DELETE', `${clusterId}/logs`);
  }

  async expireLogs(): Promise<void> {
    await this.call('DELETE', 'expired-logs', undefined, SWEEP_LIMIT_MS);
  }

  async erase(clusterId: string): Promise<void> {
    await this.call('DELETE', `${clusterId}/all`, undefined, SWEEP_LIMIT_MS);
  }

  private async call<T>(method: string, path: string, body?: Bytes, timeout?: number): Promise<T> {
    return (await json(await this.open(method, path, body, timeout))) as T;
  }

  private async open(method: string, path: string, body?: Bytes, timeout?: number): Promise<IncomingMessage> {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const call = request(`${this.url}/v1/${path}`, { method, agent: this.agent, timeout }, resolve)
        .on('timeout', () => call.destroy(new Error('it does not answer')))
        .on('error', (cause) =>
          reject(new EbbtideError('unavailable', `${UNREACHABLE}: ${messageOf(cause)}.`)),
        );
      // Reject with the body's own error, which comes first and is more informative than the request's.
      if (body) pipeline(Readable.from(body).once('error', reject), call, () => undefined);
      else call.end();
    });
    if (response.statusCode === 200) return response;
    throw EbbtideError.from(await json(response).catch(() => undefined), {
      code: 'unavailable',
      message: `The archive answered with status ${response.statusCode ?? 0}.`,
    });
  }
}
