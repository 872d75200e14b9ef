import { createAuthority } from '@ebbtide/pki';

/** A CA that was made eleven years ago. The clock is put back for no longer than the call that reads it. */
export function expiredAuthority() {
  const { now } = Date;
  Date.now = () => now() - 11 * 365 * 86_400_000;
  try {
    return createAuthority('expired');
  } finally {
    Date.now = now;
  }
}
