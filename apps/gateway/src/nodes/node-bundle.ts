import * as fs from 'node:fs';
import type { Readable } from 'node:stream';
import { Versions } from '@ebbtide/clusters';
import { sha256OfFile } from '@ebbtide/files';
import { renderUserData } from '@ebbtide/node-bundle';
import {
  DEFAULT_VERSION,
  EbbtideError,
  UNNAMED_VERSION,
  type UserDataReply,
  type UserDataRequest,
} from '@ebbtide/sdk';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { GatewaySettings } from '../settings';

/** Serves the node bundle of each Kubernetes minor version, and renders the user data that makes a guest download it. */
@Injectable()
export class NodeBundle implements OnModuleInit {
  private readonly hashes = new Map<string, Promise<string>>();

  constructor(
    private readonly settings: GatewaySettings,
    private readonly versions: Versions,
  ) {}

  /** Other versions' bundles are hashed on first use, so that they don't delay the start. */
  async onModuleInit(): Promise<void> {
    await this.hashOf(DEFAULT_VERSION);
  }

  async userData({ claimUid, audience, version = UNNAMED_VERSION }: UserDataRequest): Promise<UserDataReply> {
    const { guestUrl, publicUrl, tlsCa } = this.settings;
    const boot = { gateway: guestUrl ?? publicUrl, ca: tlsCa, claimUid, audience };
    return { userData: renderUserData(boot, await this.hashOf(version)) };
  }

  async open(sha256: string): Promise<{ content: Readable; length: number }> {
    for (const version of this.versions.offered().toReversed()) {
      if (sha256 !== (await this.hashOf(version))) continue;
      const nodeBundle = this.versions.bundleOf(version);
      return {
        length: fs.statSync(nodeBundle).size,
        content: fs.createReadStream(nodeBundle, { highWaterMark: 2 ** 20 }),
      };
    }
    throw new EbbtideError(
      'not-found',
      `sha256 must be a node bundle's hash, such as ${await this.hashOf(DEFAULT_VERSION)}.`,
    );
  }

  private hashOf(version: string): Promise<string> {
    const hash =
      this.hashes.get(version) ??
      sha256OfFile(this.versions.bundleOf(version)).catch((error: unknown) => {
        this.hashes.delete(version);
        throw error;
      });
    this.hashes.set(version, hash);
    return hash;
  }
}
