// One volume's server. It runs confined, with its certificate in one folder and the volume's disk in another.
import { setDefaultHighWaterMark } from 'node:stream';
import { parseArgs } from 'node:util';
import { readTlsFolder } from '@ebbtide/files';
import { listen } from '@ebbtide/sockets';
import { SERVER_PORT } from '@ebbtide/volumes';
import { createVolumeServer } from './http-server';
import { Image } from './image';
import { ServedVolume } from './served-volume';

const text = { type: 'string' } as const;
const options = { files: text, data: text, reserve: text };
const { files = '', data = '', reserve } = parseArgs({ options }).values;

// TLS delivers 16 KiB at a time. A larger buffer lets that be forwarded in larger writes.
setDefaultHighWaterMark(false, 512 * 1_024);

const image = new Image(data, reserve === undefined ? undefined : Number(reserve));
await image.removeDraft();
const server = createVolumeServer(new ServedVolume(image), readTlsFolder(files));
// Every acknowledged write is already on disk, so there is nothing to flush.
process.on('SIGTERM', () => process.exit(0));
if (process.env['LISTEN_FDS']) server.listen({ fd: 3 });
else await listen(server, { host: '0.0.0.0', port: SERVER_PORT });
