// Stores backups and audit logs in a Helm installation. Apart from etcd and the vault, only this app has a disk.
import { accessSync, constants } from 'node:fs';
import { DiskArchive } from '@ebbtide/archive';
import { Clock } from '@ebbtide/clock';
import { Log } from '@ebbtide/service';
import { listen } from '@ebbtide/sockets';
import { createArchiveServer } from './archive-server';

const [folder = '', tlsFolder = '', port] = process.argv.slice(2);
const log = new Log('archive', 'info');
accessSync(folder, constants.W_OK);
const server = createArchiveServer(new DiskArchive(new Clock(), folder), tlsFolder, log);
await listen(server, { host: '0.0.0.0', port: Number(port) });
process.on('SIGTERM', () => server.close(() => process.exit(0)));
log.info({}, 'Started');
