import { KeyedMutex } from '@ebbtide/concurrency';
import { isPortFree } from '@ebbtide/sockets';

/** Assigns a port to each running control plane. */
export class PortLeases {
  private readonly ports = new Map<string, number>();
  private readonly mutex = new KeyedMutex();

  constructor(private readonly range: { first: number; last: number }) {}

  get exhausted(): boolean {
    return this.ports.size > this.range.last - this.range.first;
  }

  /** Records the port of a control plane that an earlier run of this service started. */
  resume(clusterId: string, port: number): void {
    this.ports.set(clusterId, port);
  }

  lease(clusterId: string): Promise<number> {
    const { first, last } = this.range;
    return this.mutex.run('ports', async () => {
      const taken = new Set(this.ports.values());
      for (let port = first; port <= last; port++) {
        if (taken.has(port) || !(await isPortFree(port))) continue;
        this.ports.set(clusterId, port);
        return port;
      }
      throw new Error(
        `No port from ${first} to ${last} is free. The operator can widen EBBTIDE_CONTROL_PLANE_PORTS.`,
      );
    });
  }

  release(clusterId: string): void {
    this.ports.delete(clusterId);
  }
}
