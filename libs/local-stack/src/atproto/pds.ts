import { createServer, type RequestListener } from 'node:http';
import { envToCfg, envToSecrets, PDS, readEnv } from '@atproto/pds';
import { listen } from '@ebbtide/sockets';

/**
 * The real atproto PDS, set up by its `PDS_*` variables. Its own `start` would listen on every interface, and it
 * would name itself by https under any name but localhost.
 */
export async function servePds(host: string, url?: string): Promise<void> {
  const env = readEnv();
  const config = envToCfg(env);
  const pds = await PDS.create(config, envToSecrets(env));
  // Only now, since its OAuth server would refuse the name. It goes into the DID documents of new accounts.
  if (url) config.service.publicUrl = url;
  await pds.ctx.sequencer.start();
  await listen(createServer({ keepAliveTimeout: 90_000 }, pds.app as RequestListener), {
    host,
    port: config.service.port,
  });
}
