import type { Allocation } from './capacity';
import type { Order } from './order';
import type { Contract } from './store';

export interface Launch {
  /** The contract's id: 12 hexadecimal digits, unique to this bidder. */
  id: string;
  order: Order;
  /** The address that `allocate` gave. */
  address: string;
  /** Makes the files that the bidder adds to the guest, by path. Only the guest's root user may read them. */
  files: () => Promise<Record<string, string>>;
  /** Labels that are shown when guests are listed. */
  notes: Record<string, string>;
}

export type GuestStatus =
  | { phase: 'starting' }
  | { phase: 'running'; address?: string }
  | {
      phase: 'ended';
      reason: 'vmm_exited' | 'guest_poweroff';
      /** Published to the requester. */
      message?: string;
      /** Only logged. */
      detail?: string;
    };

/** Where the contracts' guests run: on this machine, or in a cloud. Guests outlive the bidder's process. */
export interface Driver {
  /** Where guests ask for their tokens. Without it, they can't call the bidder, and get one token at their boot. */
  readonly issuerUrl: string | undefined;
  /**
   * Prepares to boot guests. This can take minutes or fail, which must not keep existing guests from ending, so
   * `status`, `end` and `close` work without it.
   */
  open(): Promise<void>;
  /** Why this driver can never run the guest. Undefined if it can. */
  whyUnsupported(order: Order): string | undefined;
  /** Whether there is room for the guest now. It reserves nothing. */
  allocate(order: Order, held: Contract[]): Allocation;
  /**
   * Takes what others could take before the guest needs it. Resolves to the reason if there is no room after all. Either
   * way, `end` cleans up.
   */
  reserve?(id: string, order: Order): Promise<string | undefined>;
  /** Called at most once for an id. After a failure, `end` cleans up. */
  boot(launch: Launch): Promise<void>;
  status(id: string): GuestStatus;
  /** Resolves only when nothing of the guest is left. Safe to repeat. */
  end(id: string): Promise<void>;
  /** Ends every guest, including any that has no contract, and removes what `open` made. */
  close(): Promise<void>;
}
