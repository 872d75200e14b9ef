/** Sets of members by key. An empty set is dropped, so an idle cluster or client takes no memory. */
export class Groups<T> {
  private readonly groups = new Map<string, Set<T>>();
  /** The number of members in all groups. */
  total = 0;

  /** Returns a function that removes the member, and does nothing if it is called again. */
  add(key: string, member: T): () => void {
    const group = this.groups.get(key) ?? new Set<T>();
    if (!group.has(member)) this.total++;
    this.groups.set(key, group.add(member));
    return () => {
      if (!group.delete(member)) return;
      this.total--;
      if (group.size === 0) this.groups.delete(key);
    };
  }

  of(key: string): T[] {
    return [...(this.groups.get(key) ?? [])];
  }

  count(key: string): number {
    return this.groups.get(key)?.size ?? 0;
  }

  /** A group may have a few members even when the total is reached, so that the other groups can't lock it out. */
  isFull(
    key: string,
    { perKey, inAll, guaranteed }: Record<'perKey' | 'inAll' | 'guaranteed', number>,
  ): boolean {
    const own = this.count(key);
    return own >= perKey || (this.total >= inAll && own >= guaranteed);
  }

  keys(): string[] {
    return [...this.groups.keys()];
  }
}
