import * as fs from 'node:fs';
import type { Readable } from 'node:stream';
import { sha256OfFile } from '@ebbtide/host';
import { renderUserData } from '@ebbtide/node-bundle';
import { EbbtideError, type UserDataReply, type UserDataRequest } from '@ebbtide/sdk';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { GatewaySettings } from '../settings';

/** The archive that guests fetch, and the user data that tells them to. */
@Injectable()
export class NodeBundle implements OnModuleInit {
  private sha256 = '';

  constructor(private readonly settings: GatewaySettings) {}

  async onModuleInit(): Promise<void> {
    this.sha256 = await sha256OfFile(this.settings.nodeBundle);
  }

  userData({ claimUid, audience }: UserDataRequest): UserDataReply {
    const { guestUrl, publicUrl, tlsCa } = this.settings;
    return {
      userData: renderUserData(
        { gateway: guestUrl ?? publicUrl, ca: tlsCa, claimUid, audience },
        this.sha256,
      ),
    };
  }

  open(sha256: string): { content: Readable; length: number } {
    if (sha256 !== this.sha256)
      throw new EbbtideError('not-found', `sha256 must be the node bundle's hash, ${this.sha256}.`);
    const { nodeBundle } = this.settings;
    return {
      length: fs.statSync(nodeBundle).size,
      content: fs.createReadStream(nodeBundle, { highWaterMark: 2 ** 20 }),
    };
  }
}
