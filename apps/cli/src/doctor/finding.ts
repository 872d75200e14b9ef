export interface Finding {
  check: string;
  /** A `note` needs no action for now. */
  state: 'ok' | 'note' | 'fault';
  found: string;
  mend?: string;
}

export function finding(
  check: string,
  found: string,
  mend?: string | false,
  state: Finding['state'] = 'fault',
): Finding {
  return mend ? { check, state, found, mend } : { check, state: 'ok', found };
}
