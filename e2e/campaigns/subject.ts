/** Something that a campaign keeps at work, with the checks of what Ebbtide promises about it. */
export interface Subject {
  /** What has been seen to go wrong so far. No fault excuses it. */
  readonly harm?: Iterable<string>;
  /** Checks what must hold once the stack has recovered, while no fault strikes. */
  verify(): Promise<void>;
  /** Does the damage that each check looks for, and expects the check to notice. The work has stopped by then. */
  proveChecks(): Promise<void>;
  summary(): string;
}
