import { servePlc } from '../atproto/plc';

const [port, file = ''] = process.argv.slice(2);
await servePlc({ host: '127.0.0.1', port: Number(port) }, file);
