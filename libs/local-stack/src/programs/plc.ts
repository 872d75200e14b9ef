// The real PLC directory, on loopback. Its own store needs PostgreSQL, so its in-memory one is filled
// from a file of all accepted operations.
import { createServer, type RequestListener } from 'node:http';
import { Database, PlcServer } from '@did-plc/server';
import { readState, writeState } from '@ebbtide/host';

const [port, file = ''] = process.argv.slice(2);
const db = Database.mock();
const add = db.validateAndAddOp.bind(db);
type Log = { operations: Parameters<typeof add>[] };

const log = readState<Log>(file) ?? { operations: [] };
for (const operation of log.operations) await add(...operation);
db.validateAndAddOp = async (...operation) => {
  await add(...operation);
  log.operations.push(operation);
  writeState(file, log);
};
createServer(PlcServer.create({ db }).app as RequestListener).listen(Number(port), '127.0.0.1');
