import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import * as http2 from 'node:http2';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, it } from '@jest/globals';
import { DURABLE } from '@ebbtide/sdk';
import type { DurableVolumes } from '../volumes/durable-volumes';
import { csiMessages } from './messages';
import { serveCsi } from './node-service';

async function call(path: string, method: string, request: object): Promise<string> {
  const message = csiMessages().lookupType(`${method}Request`).encode(request).finish();
  const session = http2.connect('http://localhost', { createConnection: () => connect(path) });
  const stream = session.request({
    ':method': 'POST',
    ':path': `/pluginregistration.Registration/${method}`,
  });
  const answer = await buffer(stream.end(Buffer.concat([Buffer.of(0, 0, 0, 0, message.length), message])));
  session.close();
  return answer.toString();
}

it('offers the driver on a new socket each time that the kubelet refuses it', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'ebbtide-csi-'));
  const path = join(folder, 'csi.sock');
  const server = await serveCsi('node1', {} as DurableVolumes, path);
  try {
    for (const error of ['nodes "node1" not found', 'connection refused']) {
      await Promise.all([once(server, 'listening'), call(path, 'NotifyRegistrationStatus', { error })]);
      expect(await call(path, 'GetInfo', {})).toContain(DURABLE.driver);
    }
  } finally {
    server.close();
    rmSync(folder, { recursive: true });
  }
});
