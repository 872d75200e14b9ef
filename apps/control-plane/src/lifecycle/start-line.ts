/** Lets a few control planes start at once, and the rest in the order in which they asked. */
export class StartLine {
  private readonly starting = new Set<string>();
  private readonly waiting = new Set<string>();

  constructor(
    private readonly limit: number,
    private readonly onTurn: (clusterId: string) => void,
  ) {}

  /** `true`, or why it has to wait. `shortage` is what the host lacks for this one. */
  take(clusterId: string, shortage: string | undefined): true | string {
    if (this.starting.has(clusterId)) return true;
    if (shortage) {
      // It must not stand in the way of one that lacks nothing.
      this.leave(clusterId);
      return shortage;
    }
    this.waiting.add(clusterId);
    if (!this.next().includes(clusterId)) return 'Other clusters are starting before it.';
    this.waiting.delete(clusterId);
    this.starting.add(clusterId);
    return true;
  }

  hasTurn(clusterId: string): boolean {
    return this.starting.has(clusterId);
  }

  leave(clusterId: string): void {
    if (this.starting.delete(clusterId) || this.waiting.delete(clusterId)) this.next().forEach(this.onTurn);
  }

  private next(): string[] {
    return this.waiting
      .values()
      .take(this.limit - this.starting.size)
      .toArray();
  }
}
