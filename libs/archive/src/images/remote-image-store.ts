import type { IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import type { Bytes } from '@ebbtide/backup';
import type { ImageLoad, ImageLoadRequest } from '@ebbtide/sdk';
import type { ImageRules, ImageStore, StoredImage } from './image-store';

/** How long a blob's transfer may be silent. Its pace is that of a tenant's or a node's connection. */
const TRANSFER_LIMIT_MS = 300_000;

type Open = (method: string, path: string, body?: Bytes, timeout?: number) => Promise<IncomingMessage>;

/** A client of the archive app's images. */
export class RemoteImageStore implements ImageStore {
  constructor(private readonly open: Open) {}

  list(clusterId: string): Promise<StoredImage[]> {
    return this.call('GET', `${clusterId}/images`);
  }

  beginLoad(clusterId: string, request: ImageLoadRequest, rules: ImageRules): Promise<ImageLoad> {
    return this.call('POST', `${clusterId}/image-loads`, Readable.from([JSON.stringify({ request, rules })]));
  }

  async addBlob(clusterId: string, load: string, digest: string, content: Bytes): Promise<void> {
    const query = new URLSearchParams({ load, digest }).toString();
    await this.call('PUT', `${clusterId}/image-blob?${query}`, content, TRANSFER_LIMIT_MS);
  }

  finishLoad(clusterId: string, load: string): Promise<StoredImage[]> {
    return this.call('POST', `${clusterId}/images?load=${encodeURIComponent(load)}`);
  }

  readBlob(clusterId: string, digest: string): Promise<Bytes> {
    const path = `${clusterId}/image-blob?digest=${encodeURIComponent(digest)}`;
    return this.open('GET', path, undefined, TRANSFER_LIMIT_MS);
  }

  delete(clusterId: string, name: string): Promise<StoredImage> {
    return this.call('DELETE', `${clusterId}/images?name=${encodeURIComponent(name)}`);
  }

  private async call<T>(...request: Parameters<Open>): Promise<T> {
    return (await json(await this.open(...request))) as T;
  }
}
