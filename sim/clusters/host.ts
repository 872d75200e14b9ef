import { checkFence } from '@ebbtide/concurrency';
import type { ServedVolume } from '../../apps/volume-server/src/served-volume';
import type { Instance } from '../../apps/control-plane/src/runtime/runtime';
import { Process } from '../engine/loop';
import { world } from '../world';
import type { Disk } from './disk';

/** Running programs by id. They outlive the service that started them, and each of its replicas sees them. */
export class Programs<T> {
  readonly running = new Map<string, T>();
  private readonly watchers: { process: Process; handler(id: string): void }[] = [];

  onChange(handler: (id: string) => void): void {
    this.watchers.push({ process: Process.current()!, handler });
  }

  set(id: string, program: T | undefined): void {
    if (program) this.running.set(id, program);
    else this.running.delete(id);
    for (const { process, handler } of this.watchers)
      world.loop.after(world.random.between(1, 20), () => process.run(() => handler(id)), process);
  }
}

/** What the control-plane service runs and stores for the clusters. */
export class Host {
  /** By cluster id. */
  readonly controlPlanes = new Programs<Instance>();
  /** By cluster id: the fingerprint of the keys with which its data in etcd was written. */
  readonly etcd = new Map<string, string>();
  /** By Volume name, as are the disks. */
  readonly volumeServers = new Programs<{ port: number; volume: ServedVolume }>();
  readonly disks = new Map<string, Disk>();
  /** The handles of the volumes whose owners have asked for their data to be erased. */
  readonly discarded = new Set<string>();
  /** The uids of the Secrets that an abandoned request created after their cluster was deleted. */
  readonly lateSecrets = new Set<string>();
  /** How many programs have been started. */
  starts = 0;
}

/** A change to the host takes time, in which its caller may die, be paused or lose its Lease. */
export async function change(act: () => void): Promise<void> {
  await world.loop.sleep(world.random.between(1, 200));
  checkFence();
  act();
  await world.loop.sleep(world.random.between(1, 200));
}
