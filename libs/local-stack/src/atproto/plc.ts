import { createServer, type RequestListener } from 'node:http';
import { Database, PlcServer } from '@did-plc/server';
import { readState, writeState } from '@ebbtide/files';
import { listen, type HostPort } from '@ebbtide/sockets';

/**
 * Runs the reference PLC directory. Its database needs PostgreSQL, so the in-memory one is used, and is refilled from
 * a file of all accepted operations.
 */
export async function servePlc(address: HostPort, file: string): Promise<void> {
  const db = Database.mock();
  const add = db.validateAndAddOp.bind(db);
  const log = readState<{ operations: Parameters<typeof add>[] }>(file) ?? { operations: [] };
  for (const operation of log.operations) await add(...operation);
  db.validateAndAddOp = async (...operation) => {
    await add(...operation);
    log.operations.push(operation);
    writeState(file, log);
  };
  await listen(createServer(PlcServer.create({ db }).app as RequestListener), address);
}
