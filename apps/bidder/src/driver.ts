import type { HostPort } from '@ebbtide/sockets';
import type { Order } from './order';

export interface Launch {
  /** 12 hexadecimal digits, unique on the machine. */
  id: string;
  order: Order;
  /** Files that the bidder adds to the guest, by path. Only the guest's root user may read them. */
  files: Record<string, string>;
  bridge: string;
  address: string;
  /** Labels that are shown when guests are listed. */
  notes: Record<string, string>;
}

/**
 * One way to boot guests. A running guest needs no driver, because it is found, checked and ended through its state
 * folder.
 */
export interface Driver {
  /** Why this driver can never run the guest. Undefined if it can. */
  whyUnsupported(order: Order): string | undefined;
  /** Resolves once the guest has started and is attached to the bridge. After a failure, ending the guest cleans up. */
  boot(launch: Launch): Promise<void>;
}

/** Where on the host a driver runs its guests. */
export interface Site {
  guestsDir: string;
  /** Where guests ask for their tokens, on the bridge. */
  issuer: HostPort;
}
