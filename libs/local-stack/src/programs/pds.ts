// The real atproto PDS, on loopback: its own `start` would listen on every interface.
import { envToCfg, envToSecrets, PDS, readEnv } from '@atproto/pds';

const env = readEnv();
const config = envToCfg(env);
const pds = await PDS.create(config, envToSecrets(env));
await pds.ctx.sequencer.start();
pds.app.listen(config.service.port, '127.0.0.1').keepAliveTimeout = 90_000;
