import type { HostPort } from '@ebbtide/sockets';
import type { Order } from './order';

export interface Launch {
  /** 12 hexadecimal digits, unique on the machine. */
  id: string;
  order: Order;
  /** The bidder's own, by path. Only the guest's root may read them. */
  files: Record<string, string>;
  bridge: string;
  address: string;
  /** Kept for whoever lists the guests. */
  notes: Record<string, string>;
}

/** One way to boot guests. A guest that is booted needs no driver: it is found, watched and ended by its folder. */
export interface Driver {
  /** Why it could never run this guest, if so. */
  refusalOf(order: Order): string | undefined;
  /** Resolves once the guest is switched on and plugged in. If it fails, ending the guest removes what was made. */
  boot(launch: Launch): Promise<void>;
}

/** What a driver is opened with. */
export interface Site {
  guestsDir: string;
  /** Where guests ask for their tokens, on the bridge. */
  issuer: HostPort;
}
