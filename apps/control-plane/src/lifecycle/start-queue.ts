/** Limits how many control planes start at once. The others wait for a slot, first come, first served. */
export class StartQueue {
  private readonly starting = new Set<string>();
  private readonly waiting = new Set<string>();

  constructor(
    private readonly limit: number,
    private readonly onSlotFree: (clusterId: string) => void,
  ) {}

  /** Returns `true` if the cluster has a slot, or else why it must wait. `shortage` is a resource that the host lacks. */
  acquire(clusterId: string, shortage: string | undefined): true | string {
    if (this.starting.has(clusterId)) return true;
    if (shortage) {
      // Leave the queue, so as not to block clusters that can start.
      this.release(clusterId);
      return shortage;
    }
    this.waiting.add(clusterId);
    if (!this.next().includes(clusterId)) return 'Other clusters are ahead of it in the queue.';
    this.waiting.delete(clusterId);
    this.starting.add(clusterId);
    return true;
  }

  hasSlot(clusterId: string): boolean {
    return this.starting.has(clusterId);
  }

  release(clusterId: string): void {
    if (this.starting.delete(clusterId) || this.waiting.delete(clusterId))
      this.next().forEach(this.onSlotFree);
  }

  private next(): string[] {
    return this.waiting
      .values()
      .take(this.limit - this.starting.size)
      .toArray();
  }
}
