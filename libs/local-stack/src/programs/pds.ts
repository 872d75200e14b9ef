// The real atproto PDS, on loopback: its own `start` would listen on every interface.
import { createServer, type RequestListener } from 'node:http';
import { envToCfg, envToSecrets, PDS, readEnv } from '@atproto/pds';

const env = readEnv();
const config = envToCfg(env);
const pds = await PDS.create(config, envToSecrets(env));
await pds.ctx.sequencer.start();
createServer({ keepAliveTimeout: 90_000 }, pds.app as RequestListener).listen(
  config.service.port,
  '127.0.0.1',
);
