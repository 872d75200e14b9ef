/** The wall clock. Services get it by injection, and pure functions get the time as an argument. */
export class Clock {
  /** Milliseconds since the epoch. */
  now(): number {
    return Date.now();
  }

  /** The time in RFC 3339, as Kubernetes resources hold it. */
  timestamp(): string {
    return new Date(this.now()).toISOString();
  }
}
