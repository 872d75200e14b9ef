import { createHash } from 'node:crypto';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { say } from './shell.js';

/**
 * Does the work while no other process of this machine holds the same lock. The lock is an abstract
 * socket, which the kernel frees when its holder dies. Only Linux has those, so elsewhere nothing is locked.
 * @template T
 * @param {string} name
 * @param {() => Promise<T>} work
 * @param {AbortSignal} [signal] ends the wait
 * @returns {Promise<T>}
 */
export async function withLock(name, work, signal) {
  if (process.platform !== 'linux') return work();
  const path = `\0ebbtide-${createHash('sha256').update(name).digest('hex')}`;
  let lock = await take(path);
  if (!lock) say(`Waiting for another process that works on the ${name}`);
  while (!lock) lock = await sleep(200, path, { signal }).then(take);
  try {
    return await work();
  } finally {
    lock.close();
  }
}

/**
 * @param {string} path
 * @returns {Promise<import('node:net').Server | undefined>}
 */
function take(path) {
  return new Promise((resolve, reject) => {
    const server = createServer((socket) => socket.destroy());
    server.once('error', (error) =>
      'code' in error && error.code === 'EADDRINUSE' ? resolve(undefined) : reject(error),
    );
    server.listen(path, () => resolve(server));
  });
}
