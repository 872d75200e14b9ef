import { findGuests } from '@ebbtide/qemu';
import type { RunningGuest } from '@ebbtide/sandbox';
import type { StackFolder } from './folder';

export interface LocalGuest extends Omit<RunningGuest, 'notes'> {
  bidder?: string;
  requester?: string;
  role?: string;
  /** The AT URI of the accept record of the guest's contract. */
  accept?: string;
}

/** The stack's processes that are running now. */
export function listProcesses(folder: StackFolder): { name: string; pid: number }[] {
  return folder.processNames().flatMap((name) => {
    const pid = folder.daemon(name).pid();
    return pid === undefined ? [] : [{ name, pid }];
  });
}

/** The guests whose processes exist, whatever any record says. */
export function listGuests(folder: StackFolder): LocalGuest[] {
  return folder
    .guestFolders()
    .flatMap((guests) => findGuests(guests))
    .flatMap((guest) => guest.running() ?? [])
    .map(({ notes, ...guest }) => ({ ...guest, ...notes }));
}
