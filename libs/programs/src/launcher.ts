// Runs in a new network namespace. It listens at each allowed address, hands the listeners to the service, and then
// executes the sandbox. So the only way out of the namespace is through the service.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { run } from '@ebbtide/processes';
import { messageOf } from '@ebbtide/sdk';
import { listen, type HostPort } from '@ebbtide/sockets';

export interface Launch {
  allowedAddresses: HostPort[];
  command: [program: string, ...args: string[]];
}

async function launch({ allowedAddresses, command }: Launch): Promise<void> {
  await run('ip', ['link', 'set', 'lo', 'up']);
  for (const [index, { host, port }] of allowedAddresses.entries()) {
    await run('ip', ['address', 'replace', host, 'dev', 'lo']);
    const server = createServer();
    await listen(server, { host, port });
    process.send?.(index, server);
    await once(process, 'message');
  }
  process.execve?.(command[0], command, {});
}

process.on('disconnect', () => process.exit(1));
await launch(JSON.parse(process.argv[2] ?? '') as Launch).catch((error: unknown) => {
  process.stderr.write(`${messageOf(error)}\n`);
  process.exit(1);
});
