import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isListening, isPortFree } from '@ebbtide/sockets';
import { ensurePebble } from '@ebbtide/toolchain';

export const LOOPBACK = '127.0.0.1';

/** The port is below those of local stacks and the kernel's ephemeral ports, so that it stays free until it is used. */
export async function freePort(): Promise<number> {
  const port = randomInt(10_000, 20_000);
  return (await isPortFree(port)) ? port : freePort();
}

/** Starts a program and waits until it listens on all of the ports. Resolves to a function that stops it. */
export async function startProgram(
  name: 'pebble' | 'pebble-challtestsrv',
  args: string[],
  ports: number[],
  env: Record<string, string> = {},
): Promise<() => Promise<void>> {
  const child = spawn((await ensurePebble())[name] ?? name, args, {
    env,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  let said = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => (said += text));
  const closed = once(child, 'close');
  for (const port of ports)
    while (!(await isListening({ host: LOOPBACK, port })))
      if (await Promise.race([closed, sleep(20)])) throw new Error(`${name} did not start: ${said}`);
  return async () => {
    child.kill('SIGKILL');
    await closed;
  };
}
