/** Runs one piece of work at a time for each key, in the order in which it came. */
export class Turns {
  private readonly last = new Map<string, Promise<unknown>>();

  isBusy(key: string): boolean {
    return this.last.has(key);
  }

  take<T>(key: string, work: () => Promise<T>): Promise<T> {
    const result = (this.last.get(key) ?? Promise.resolve()).then(work);
    const turn: Promise<unknown> = result
      .catch(() => undefined)
      .then(() => this.last.get(key) === turn && this.last.delete(key));
    this.last.set(key, turn);
    return result;
  }
}
