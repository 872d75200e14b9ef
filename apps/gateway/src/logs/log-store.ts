import { buffer } from 'node:stream/consumers';
import type { LogWrite, StoredLog } from '@ebbtide/sdk';
import { Injectable } from '@nestjs/common';
import { ControlPlaneClient } from '../control-plane/control-plane-client';

/** The kept logs, which the control-plane service stores in the archive. */
@Injectable()
export class LogStore {
  constructor(private readonly controlPlane: ControlPlaneClient) {}

  list(clusterId: string): Promise<StoredLog[]> {
    return this.controlPlane.call(`clusters/${clusterId}/logs`);
  }

  async read(clusterId: string, id: string): Promise<Buffer> {
    return buffer(await this.controlPlane.open(`clusters/${clusterId}/logs/${id}`));
  }

  write(clusterId: string, writes: LogWrite[]): Promise<StoredLog[]> {
    return this.controlPlane.call(`clusters/${clusterId}/logs`, {
      body: Buffer.from(JSON.stringify(writes)),
    });
  }
}
