import * as fs from 'node:fs';
import { Versions } from '@ebbtide/clusters';
import { sha256OfFile } from '@ebbtide/files';
import { renderUserData } from '@ebbtide/node-bundle';
import { EbbtideError, UNNAMED_VERSION, type UserDataReply, type UserDataRequest } from '@ebbtide/sdk';
import { Injectable, StreamableFile, type OnModuleInit } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { GatewaySettings, pinnedCaOf } from '../settings';

/** Serves the node bundle of each Kubernetes minor version, and renders the user data that makes a guest download it. */
@Injectable()
export class NodeBundle implements OnModuleInit {
  private readonly hashes = new LRUCache<string, string>({
    max: 100,
    fetchMethod: (version) => sha256OfFile(this.versions.bundleOf(version)),
  });

  constructor(
    private readonly settings: GatewaySettings,
    private readonly versions: Versions,
  ) {}

  /** Other versions' bundles are hashed on first use, so that they don't delay the start. */
  async onModuleInit(): Promise<void> {
    await this.hashes.forceFetch(this.versions.newest());
  }

  async userData({ claimUid, audience, version = UNNAMED_VERSION }: UserDataRequest): Promise<UserDataReply> {
    const { guestUrl, publicUrl } = this.settings;
    const boot = {
      gateway: guestUrl ?? publicUrl,
      ca: pinnedCaOf(this.settings, guestUrl),
      claimUid,
      audience,
    };
    return { userData: renderUserData(boot, await this.hashes.forceFetch(version)) };
  }

  async open(sha256: string): Promise<StreamableFile> {
    for (const version of this.versions.offered().toReversed()) {
      if (sha256 !== (await this.hashes.forceFetch(version))) continue;
      const path = this.versions.bundleOf(version);
      const headers = { type: 'application/gzip', length: fs.statSync(path).size };
      return new StreamableFile(fs.createReadStream(path, { highWaterMark: 2 ** 20 }), headers);
    }
    throw new EbbtideError(
      'not-found',
      `sha256 must be a node bundle's hash, such as ${await this.hashes.forceFetch(this.versions.newest())}.`,
    );
  }
}
