// Runs as root, and boots or ends the sandbox that stands for one droplet. Its input is JSON.
import { json } from 'node:stream/consumers';
import { Sandbox, SYSTEM_PATH, type GuestSpec } from '@ebbtide/sandbox';

const { folder, id, spec } = (await json(process.stdin)) as { folder: string; id: string; spec?: GuestSpec };
process.env['PATH'] = SYSTEM_PATH;
process.umask(0o022);
const guest = new Sandbox(folder, id);
await (spec ? guest.boot(spec) : guest.end());
process.exit(0);
