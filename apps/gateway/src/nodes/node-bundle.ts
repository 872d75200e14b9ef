import * as fs from 'node:fs';
import { Versions } from '@ebbtide/clusters';
import { readArchive, renderUserData, type StoredBundle } from '@ebbtide/node-bundle';
import { EbbtideError, UNNAMED_VERSION, type UserDataReply, type UserDataRequest } from '@ebbtide/sdk';
import { Injectable, StreamableFile, type OnModuleInit } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { GatewaySettings, pinnedCaOf } from '../settings';

/** Serves the node bundle of each Kubernetes minor version, and renders the user data that makes a guest download it. */
@Injectable()
export class NodeBundle implements OnModuleInit {
  private readonly bundles = new LRUCache<string, StoredBundle>({
    max: 100,
    fetchMethod: (version) => readArchive(this.versions.bundleOf(version)),
  });

  constructor(
    private readonly settings: GatewaySettings,
    private readonly versions: Versions,
  ) {}

  /** Other versions' bundles are hashed on first use, so that they don't delay the start. */
  async onModuleInit(): Promise<void> {
    await this.bundles.forceFetch(this.versions.newest());
  }

  async userData({ claimUid, audience, version = UNNAMED_VERSION }: UserDataRequest): Promise<UserDataReply> {
    const { guestUrl, publicUrl } = this.settings;
    const boot = {
      gateway: guestUrl ?? publicUrl,
      ca: pinnedCaOf(this.settings, guestUrl),
      claimUid,
      audience,
    };
    return { userData: renderUserData(boot, await this.bundles.forceFetch(version)) };
  }

  /** Opens a whole bundle, or one of its parts. */
  async open(sha256: string): Promise<StreamableFile> {
    for (const version of this.versions.offered().toReversed()) {
      const bundle = await this.bundles.forceFetch(version);
      const found = [{ ...bundle, start: 0 }, ...bundle.parts].find((each) => each.sha256 === sha256);
      if (!found) continue;
      const { start, length } = found;
      const range = { start, end: start + length - 1, highWaterMark: 2 ** 20 };
      const stream = fs.createReadStream(this.versions.bundleOf(version), range);
      return new StreamableFile(stream, { type: 'application/gzip', length });
    }
    const newest = await this.bundles.forceFetch(this.versions.newest());
    throw new EbbtideError(
      'not-found',
      `sha256 must be the hash of a node bundle or of one of its parts, such as ${newest.sha256}.`,
    );
  }
}
