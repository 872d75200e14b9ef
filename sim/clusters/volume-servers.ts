import type { Volume } from '@ebbtide/sdk';
import type { HostPort } from '@ebbtide/sockets';
import type { ServerOrder, ServerReport } from '@ebbtide/volumes';
import type { Disks } from '../../apps/control-plane/src/volumes/disks';
import { ServedVolume } from '../../apps/volume-server/src/served-volume';
import { checkVolumeErasure } from '../checks/erasure';
import { exchange } from '../engine/network';
import { note, world } from '../world';
import { Disk } from './disk';
import { change } from './host';

// What the control-plane service keeps and serves its volumes with. A server's decisions are the real `ServedVolume`.

export const disks: Disks = {
  async provide({ metadata: { name }, spec }, mayCreate) {
    const { disks: present } = world.host;
    if (mayCreate) await change(() => present.has(name) || present.set(name, new Disk(spec.handle)));
    return present.has(name);
  },
  enlarge: async () => undefined,
  erase: (volume) =>
    change(() => {
      checkVolumeErasure(volume);
      world.host.disks.delete(volume.metadata.name);
    }),
};

/** Replaces a server that runs. The new one has another address, and has had no order. */
export function startServer(name: string): void {
  const { host } = world;
  const disk = host.disks.get(name);
  stopServer(name);
  if (!disk) return;
  note(`The server of ${disk.path} starts`);
  host.volumeServers.set(name, { port: ++host.starts, volume: new ServedVolume(disk as never) });
}

function stopServer(name: string): void {
  const { volumeServers, disks: present } = world.host;
  if (!volumeServers.running.has(name)) return;
  for (const connection of present.get(name)?.connections ?? []) connection.close();
  volumeServers.set(name, undefined);
}

/** Rejects if that server no longer runs at the address, or refuses. */
export async function callServer<T>(
  name: string,
  { port }: HostPort,
  call: (volume: ServedVolume) => Promise<T>,
): Promise<T> {
  const answer = await exchange({
    to: 'volume-server',
    what: 'A call to a volume server',
    timeoutMs: 30_000,
    serve: async () => {
      const server = world.host.volumeServers.running.get(name);
      if (server?.port !== port) return new Error('The connection was refused.');
      return call(server.volume).catch((error: Error) => error);
    },
  });
  if (answer instanceof Error) throw answer;
  return answer;
}

export const volumeServers = {
  runner: {
    ids: (): string[] => [...world.host.volumeServers.running.keys()],
    onChange: (handler: (name: string) => void): void => world.host.volumeServers.onChange(handler),
    stateOf(name: string): { running: true; address: HostPort } | undefined {
      const server = world.host.volumeServers.running.get(name);
      return server && { running: true, address: { host: 'volume-server', port: server.port } };
    },
  },
  clients: {
    ofVolume: async ({ metadata }: Volume, address: HostPort) => ({
      order: (order: ServerOrder): Promise<ServerReport> =>
        callServer(metadata.name, address, (volume) => volume.apply(order)),
    }),
  },
  async run(_: unknown, { metadata: { name } }: Volume): Promise<void> {
    const { running } = world.host.volumeServers;
    if (!running.has(name)) await change(() => running.has(name) || startServer(name));
  },
  async stop(name: string): Promise<void> {
    if (world.host.volumeServers.running.has(name)) await change(() => stopServer(name));
  },
};
