import { AsyncResource } from 'node:async_hooks';
import type { StreamOptions } from '../../libs/repo-stream/src/repo-stream';
import { parseAtUri } from '@ebbtide/market';
import { Process } from '../engine/loop';
import { world } from '../world';

export class RepoStream {
  constructor({ collections, onHint }: StreamOptions) {
    const owner = Process.current();
    const receive = AsyncResource.bind((uri: string) => {
      const { did, nsid, rkey } = parseAtUri(uri);
      onHint({ did, collection: nsid, rkey, cursor: 0 });
    });
    world.market.stream.follow({ name: 'requester', collections, owner, receive });
  }

  get isConnected(): boolean {
    return !world.faults.isCutOff('stream');
  }

  close(): void {}
}
