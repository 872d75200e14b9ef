import { once } from 'node:events';
import type { Server } from 'node:http';
import { envToCfg, envToSecrets, PDS, readEnv } from '@atproto/pds';

/**
 * Runs the reference atproto PDS, configured by its `PDS_*` variables. Its own `start` is not used, because that
 * listens on every interface and assumes an https URL for any host name but localhost.
 */
export async function servePds(host: string, url?: string): Promise<void> {
  const env = readEnv();
  const config = envToCfg(env);
  const pds = await PDS.create(config, envToSecrets(env));
  // The URL goes into new accounts' DID documents. It is set after `create`, because the OAuth server would refuse
  // it.
  if (url) config.service.publicUrl = url;
  await pds.ctx.sequencer.start();
  // Only the app's own `listen` attaches the WebSocket server of the PDS's stream.
  const server = (pds.app as Pick<Server, 'listen'>).listen(config.service.port, host);
  server.keepAliveTimeout = 90_000;
  await once(server, 'listening');
}
